#include "ops/quantized/compressed.h"

#include "base/context.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "core/storage.h"
#include "ops/aten/math/packing.h"
#include "ops/dispatch/define.h"
#include "ops/quantized/calibrated.h"

namespace rush::ops {
namespace {

using namespace std::string_view_literals;
using kernels::CompressedLayout;

void check_fit(const CompressedWeight& w) {
  check(w.values.dim() == 2 && w.values.dtype() == (w.nibbles ? DType::UInt8 : DType::Int8) && w.columns >= 0 &&
            w.group > 0 && ceil_div(w.columns, w.nibbles ? 2 : 1) <= w.values.size(1),
        "{} can't be a weight of {} bits with {} columns", w.values.type(), w.nibbles ? 4 : 8, w.columns);
  const Dims groups{w.values.size(0), ceil_div(w.columns, w.group)};
  for (const Tensor& x : {w.scales, w.zero_points}) {
    if (x.defined())
      check(x.sizes() == groups, "the weight {} needs {} scales, but has {}", w.values.type(), groups, x.sizes());
  }
}

void prepare_expansion(Step& step, const CompressedWeight& w) {
  check_fit(w);
  const Operand out = step.output(DType::Float32, {w.values.size(0), w.columns});
  const Operand values = step.input(w.values);
  const Operand scales = step.input(w.scales, DType::Float32);
  const Operand zero_points = step.input(w.zero_points, DType::Float32);
  step.run([=, stored = w.values.sizes(), groups = w.scales.size(1), columns = w.columns, group = w.group,
            nibbles = w.nibbles](const Memory& m) {
    parallel_each(stored[0], columns, [&](int64_t row) {
      const uint8_t* from = m.get<uint8_t>(values) + row * stored[1];
      float* to = m.get<float>(out) + row * columns;
      for (int64_t i = 0, at = row * groups; i < columns; ++at) {
        const float scale = m.get<float>(scales)[at];
        const float zero = m.get<float>(zero_points) != nullptr ? m.get<float>(zero_points)[at] : 0;
        for (const int64_t end = i + std::min(group, columns - i); i < end; ++i)
          to[i] = ((nibbles ? (from[i / 2] >> i % 2 * 4 & 15) - 8 : static_cast<int8_t>(from[i])) - zero) * scale;
      }
    });
  });
}

void prepare_compressed_linear(Step& step, const Tensor& x, const CompressedWeight& w, const Tensor& counts,
                               const Epilogue& epilogue) {
  const CompressedLayout layout{w.nibbles ? kernels::WeightFormat::Int4 : kernels::WeightFormat::Int8, w.columns,
                                w.values.size(0), w.rounds_inputs};
  prepare_compressed_product(step, x, layout, {w.values, w.scales, w.zero_points, w.group}, counts, epilogue);
}

/// The rows of an expanded weight that a view shows, if that is what it does.
std::optional<CompressedWeight> rows_in(const Tensor& view, const Origin& origin) {
  if (origin.op->name() != "rush::expand_weight"sv) return std::nullopt;
  CompressedWeight w = Unbox<CompressedWeight>::from(origin.args.data());
  if (view.dim() != 2 || view.numel() == 0 || view.size(1) != w.columns || !view.is_contiguous() ||
      view.offset() % w.columns != 0)
    return std::nullopt;
  for (Tensor* part : {&w.values, &w.scales, &w.zero_points}) {
    if (part->defined())
      *part = part->view_at(part->sizes().with(0, view.size(0)), part->strides(),
                            part->offset() + view.offset() / w.columns * part->stride(0));
  }
  return w;
}

/// The 16-bit tensor that a view was converted from, if any.
Tensor halves_in(const Tensor& view, const Origin& origin) {
  if (origin.op->name() != "rush::copy"sv) return {};
  const Tensor& source = origin.args[0].tensor();
  const bool only_widens = is_half(source.dtype()) && unbox<DType>(origin.args[1]) == DType::Float32 &&
                           source.sizes() == unbox<Dims>(origin.args[2]) &&
                           lies_as(source.type(), unbox<Dims>(origin.args[3]));
  return only_widens ? source.view_at(view.sizes(), view.strides(), source.offset() + view.offset()) : Tensor();
}

/// `args` are those of `rush::linear`, and `counts` is None or that of `rush::padded_linear`.
Tensor multiply_compressed(const Operator& op, Args args, const Value& counts, const Origin& origin) {
  const Tensor& weight = args[1].tensor();
  std::vector<Value> given;
  std::string_view name = op.name();
  if (const Tensor halves = halves_in(weight, origin); halves.defined()) {
    given = {args[0], halves};
    if (!counts.is_none()) given.insert(given.begin(), counts);
  } else {
    const std::optional<CompressedWeight> w = rows_in(weight, origin);
    if (!w || (w->group % CompressedLayout::kBlockRows != 0 && w->group < w->columns)) return {};
    given = {args[0], w->values, w->scales, w->zero_points, w->columns, w->group, w->nibbles, w->rounds_inputs, counts};
    name = "rush::compressed_linear";
  }
  given.insert(given.end(), args.begin() + 2, args.end());
  return call_builtin(name, Arguments(given)).tensor();
}

Tensor look_up_compressed(Args args, const Origin& origin) {
  const Tensor& table = args[0].tensor();
  const Tensor& indices = args[2].tensor();
  if (table.dim() != 2 || args[1].to_int() != 0 || indices.dim() != 1) return {};
  if (const Tensor halves = halves_in(table, origin); halves.defined())
    return to(index_select(halves, 0, indices), DType::Float32);
  std::optional<CompressedWeight> w = rows_in(table, origin);
  if (!w) return {};
  for (Tensor* part : {&w->values, &w->scales, &w->zero_points}) {
    if (part->defined()) *part = index_select(*part, 0, indices);
  }
  w->rounds_inputs = false;
  return w->expand();
}

Tensor deferred(const Operator& op, Args args) {
  const TensorType type = uncharged_types(op, args).results()[0].type;
  const auto run = [](const Expansion& expansion) {
    Step step;
    expansion.op->prepare(step, expansion.args);
    return step.run_once().tensor();
  };
  auto contents = std::make_unique<DeferredCopy>(Expansion{&op, {args.begin(), args.end()}, run});
  return {std::make_shared<Storage>(extent(type) * size_of(type.dtype), std::move(contents)), type};
}

/// What the functions that `quantize` writes into a file stand for.
Tensor expand_blocks(const Tensor& values, const Tensor& scales, int64_t columns, bool nibbles) {
  return CompressedWeight{
      values, scales, {}, columns, CompressedLayout::kBlockRows, nibbles, scales.dtype() == DType::BFloat16}
      .expand();
}

}  // namespace

Tensor CompressedWeight::expand() const {
  return call("rush::expand_weight", values, scales, zero_points, columns, group, nibbles, rounds_inputs);
}

CompressedWeight Unbox<CompressedWeight>::from(const Value* v) {
  return {v[0].tensor(), v[1].tensor(),  unbox<Tensor>(v[2]), v[3].to_int(),
          v[4].to_int(), v[5].to_bool(), v[6].to_bool()};
}

bool may_expand_weight(const Operator& op) {
  return op.name().starts_with("rush::expand_") || op.name() == "rush::copy"sv;
}

Step uncharged_types(const Operator& op, Args args) {
  const ContextScope scope;
  context().budget = nullptr;
  Step step = Step::for_types();
  op.prepare(step, args);
  return step;
}

Tensor call_on_compressed(const Operator& op, Args args, FindOrigin find_origin) {
  const std::string& name = op.name();
  const bool looks_up = name == "aten::index_select"sv;
  const bool convolves = name == "rush::convolution"sv;
  const bool is_padded = name == "rush::padded_linear"sv;
  if (!looks_up && !convolves && !is_padded && name != "rush::linear"sv) return {};
  const Tensor& weight = args[looks_up ? 0 : is_padded ? 2 : 1].tensor();
  const std::optional<Origin> origin = weight.dtype() == DType::Float32 ? find_origin(*weight.storage()) : std::nullopt;
  if (!origin) return {};
  if (looks_up) return look_up_compressed(args, *origin);
  if (convolves) return convolve_calibrated(args, *origin);
  return multiply_compressed(op, args.subspan(is_padded ? 1 : 0), is_padded ? args[0] : Value(), *origin);
}

Tensor run_on_compressed(const Operator& op, Args args) {
  if (op.name() == "rush::expand_filters"sv ||
      (op.name() == "rush::expand_weight"sv && Unbox<CompressedWeight>::from(args.data()).rounds_inputs))
    return deferred(op, args);
  const auto is_deferred = [](const Value& x) { return x.is_tensor() && x.tensor().storage()->deferred() != nullptr; };
  if (std::ranges::none_of(args, is_deferred)) return {};
  const ContextScope scope;
  context().grad_enabled = false;
  context().tracer = nullptr;
  return call_on_compressed(op, args, [](const Storage& storage) -> std::optional<Origin> {
    const auto expansion = storage.deferred() != nullptr ? storage.deferred()->expansion() : nullptr;
    return expansion ? std::optional(Origin{expansion->op, expansion->args}) : std::nullopt;
  });
}

void define_compressed(Definitions& ops) {
  constexpr std::string_view kWeight =
      "Tensor values, Tensor scales, Tensor? zero_points, int columns, int group, bool nibbles, bool rounds_inputs";
  ops.primitive(fmt::format("rush::expand_weight({}) -> Tensor", kWeight), prepare_expansion);
  ops.primitive(fmt::format("rush::compressed_linear(Tensor input, {}, Tensor? counts, Epilogue) -> Tensor", kWeight),
                prepare_compressed_linear);
  ops.composite("rush::expand_int8(Tensor values, Tensor scales, int columns) -> Tensor",
                [](const Tensor& values, const Tensor& scales, int64_t columns) {
                  return expand_blocks(values, scales, columns, false);
                });
  ops.composite("rush::expand_int4(Tensor values, Tensor scales, int columns) -> Tensor",
                [](const Tensor& values, const Tensor& scales, int64_t columns) {
                  return expand_blocks(values, scales, columns, true);
                });
}

}  // namespace rush::ops
