#include "compiler/passes/separability.h"

#include <algorithm>
#include <array>

#include "core/layout.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/step.h"

namespace rush::compiler {
namespace {

constexpr int64_t kWhole = Separation::kWhole;

// These reduce the `dims` of their one tensor.
constexpr std::array kReductions = {"rush::sum",      "rush::prod",           "rush::logsumexp", "rush::count",
                                    "rush::extremes", "rush::extreme_values", "rush::moments",   "rush::norm"};
// These work along `dim`, and their tensors agree in every other dimension.
constexpr std::array kAlongOneDimension = {
    "aten::_softmax", "aten::_log_softmax", "rush::cumsum", "rush::cumprod",  "aten::sort",
    "aten::topk",     "aten::cat",          "aten::gather", "rush::resample", "rush::resample_nearest",
    "rush::rfft",     "rush::irfft",        "rush::fft",    "rush::scatter"};
constexpr std::array kPaddings = {"aten::constant_pad_nd",   "aten::_pad_circular",    "aten::reflection_pad1d",
                                  "aten::reflection_pad2d",  "aten::reflection_pad3d", "aten::replication_pad1d",
                                  "aten::replication_pad2d", "aten::replication_pad3d"};

bool is_any_of(const Instruction& instruction, std::span<const char* const> names) {
  return std::ranges::any_of(names, [&](const char* name) { return instruction.is(name); });
}

bool is_broadcasting(const Instruction& instruction) {
  if (instruction.is_elementwise || instruction.is("rush::copy") || instruction.is("rush::ravel_index")) return true;
  ops::Step step = ops::Step::for_types();
  instruction.op->prepare(step, instruction.args);
  return step.elementwise.has_value();
}

class Separator {
 public:
  Separator(const Instruction& instruction, int64_t dim) : call_(instruction), y_(instruction.results[0]), dim_(dim) {}

  std::optional<Separation> run() const {
    if (call_.is_fused_loop()) return broadcasting();
    if (call_.op->kind != ops::Operator::Kind::Primitive) return std::nullopt;
    if (call_.is("rush::linear") || (call_.is("rush::compressed_linear") && call_["counts"].is_none()))
      return dim_ < y_.dim() - 1 ? only({"input", "residual"}) : std::nullopt;
    if (call_.is("rush::convolution")) return is_pointwise_axis() ? only({"input", "residual"}) : std::nullopt;
    if (call_.is("rush::batched_matmul")) return batched_product();
    if (call_.is("rush::attention")) return attention();
    if (call_.is("aten::layer_norm"))
      return dim_ < y_.dim() - std::ssize(call_["normalized_shape"].items()) ? only({"input"}) : std::nullopt;
    if (call_.is("aten::index_select")) return is_along("dim") ? only({"index"}, 0) : only({"self"});
    if (is_padding(call_)) return is_padded() ? std::nullopt : only({"self"});
    if (is_any_of(call_, kReductions)) return reduction();
    if (is_any_of(call_, kAlongOneDimension))
      return is_along("dim") ? std::nullopt : each([&](const Tensor&) { return dim_; });
    return is_broadcasting(call_) ? broadcasting() : std::nullopt;
  }

 private:
  /// Nothing unless every dimension that is chosen is as long as the result's.
  std::optional<Separation> each(FunctionRef<int64_t(const Tensor&)> choose) const {
    Separation separation{dim_};
    bool fits = true;
    for_each_tensor(call_, [&](const Tensor& x) {
      const int64_t d = separation.argument_dims.emplace_back(choose(x));
      fits = fits && (d == kWhole || (d < x.dim() && x.size(d) == y_.size(dim_)));
    });
    return fits ? std::optional(std::move(separation)) : std::nullopt;
  }

  /// The same for an instruction without lists of tensors, which may take one tensor in two roles.
  std::optional<Separation> only(std::initializer_list<std::string_view> names, std::optional<int64_t> dim = {}) const {
    size_t index = 0;
    return each([&](const Tensor&) {
      while (!call_.args[index].is_tensor()) ++index;
      const std::string& name = call_.op->signature.parameters[index++].name;
      return std::ranges::count(names, name) > 0 ? dim.value_or(dim_) : kWhole;
    });
  }

  std::optional<Separation> broadcasting() const {
    return each([&](const Tensor& x) {
      const int64_t d = dim_ - (y_.dim() - x.dim());
      return d >= 0 && x.size(d) > 1 ? d : kWhole;
    });
  }

  bool is_along(std::string_view attribute) const { return wrap_dim(call_[attribute].to_int(), y_.dim()) == dim_; }

  bool is_padded() const {
    const auto pad = ops::unbox<Dims>(call_.args[1]);
    const int64_t pair = 2 * (y_.dim() - 1 - dim_);
    return pair < pad.size() && (pad[pair] != 0 || pad[pair + 1] != 0);
  }

  bool is_pointwise_axis() const {
    if (dim_ < 2) return dim_ == 0;
    const auto is_all = [&](std::string_view attribute, int64_t value) {
      return std::ranges::all_of(ops::unbox<Dims>(call_[attribute]), [&](int64_t x) { return x == value; });
    };
    return call_["weight"].tensor().size(dim_) == 1 && is_all("stride", 1) && is_all("padding", 0);
  }

  std::optional<Separation> batched_product() const {
    if (dim_ < y_.dim() - 2) return broadcasting();
    return dim_ == y_.dim() - 2 ? only({"self"}, call_["self"].tensor().dim() - 2) : std::nullopt;
  }

  /// Along the queries.
  std::optional<Separation> attention() const {
    if (dim_ != 2 || call_["causal"].to_bool()) return std::nullopt;
    int64_t index = 0;
    return each([&](const Tensor& x) {
      const bool has_queries = index == 0 || (index == 3 && x.dim() >= 2 && x.size(-2) > 1);
      ++index;
      return has_queries ? x.dim() - 2 : kWhole;
    });
  }

  std::optional<Separation> reduction() const {
    const Tensor& x = call_["self"].tensor();
    Dims reduced;
    for (const int64_t d : ops::unbox<Dims>(call_["dims"])) reduced.push_back(wrap_dim(d, x.dim()));
    Dims kept;
    for (int64_t d = 0; d < x.dim(); ++d) {
      if (x.dim() == y_.dim() || !reduced.contains(d)) kept.push_back(d);
    }
    return reduced.empty() || reduced.contains(kept[dim_]) ? std::nullopt : only({"self"}, kept[dim_]);
  }

  const Instruction& call_;
  const Tensor& y_;
  int64_t dim_;
};

std::optional<Separation> separate_source(const Instruction& scatter) {
  const Tensor& source = scatter["source"].tensor();
  const int64_t dim = wrap_dim(scatter["dim"].to_int(), source.dim());
  // Halves are summed in float32, and must be rounded only once.
  if (is_half(source.dtype()) || source.dtype() == DType::Bool ||
      scatter["index"].tensor().size(dim) != source.size(dim) || source.size(dim) == 1 || !follows_memory(source, dim))
    return std::nullopt;
  return Separation{kWhole, {kWhole, dim, dim}};
}

}  // namespace

bool is_padding(const Instruction& instruction) { return is_any_of(instruction, kPaddings); }

std::optional<Separation> separate(const Instruction& instruction, int64_t dim) {
  return Separator(instruction, dim).run();
}

std::optional<Separation> separate_rows(const Instruction& instruction) {
  if (instruction.is("rush::scatter") || instruction.is("rush::scatter_")) {
    if (std::optional<Separation> separation = separate_source(instruction)) return separation;
  }
  for (int64_t d = 0; d < instruction.results[0].dim(); ++d) {
    const auto is_outermost = [&](const Tensor& y) { return d < y.dim() && y.size(d) > 1 && follows_memory(y, d); };
    if (std::ranges::all_of(instruction.results, is_outermost)) return separate(instruction, d);
  }
  return std::nullopt;
}

std::vector<Value> cut_arguments(const Instruction& instruction, const Separation& separation, const TensorType& part,
                                 FunctionRef<Tensor(const Tensor&, int64_t)> cut) {
  const int64_t* dim = separation.argument_dims.data();
  const auto cut_value = [&](const Value& x) { return x.is_tensor() ? cut(x.tensor(), *dim++) : x; };
  std::vector<Value> args = instruction.args;
  for (Value& arg : args) {
    if (arg.is_sequence()) {
      std::vector<Value> items = arg.items();
      for (Value& item : items) item = cut_value(item);
      arg = List(std::move(items));
    } else {
      arg = cut_value(arg);
    }
  }
  if (instruction.is("rush::copy")) {
    args[instruction.index_of("size")] = part.sizes;
    args[instruction.index_of("stride")] = part.strides;
  }
  return args;
}

bool follows_memory(const Tensor& view, int64_t dim) {
  const TensorType stretch{view.dtype(), view.sizes().with(dim, 1), view.strides()};
  return view.numel() > 0 && view.size(dim) * view.stride(dim) * size_of(view.dtype()) == view.storage()->size() &&
         view.offset() + extent(stretch) <= view.stride(dim);
}

}  // namespace rush::compiler
