// PT2E and torchao write a quantized model as float operators, with arithmetic around them that turns integers into
// real numbers and back. This pass has the operators read the integers, which leaves most of that arithmetic dead.
#include <algorithm>
#include <cmath>

#include "backends/cpu/passes/quantization_patterns.h"
#include "compiler/constants/evaluate.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "core/layout.h"
#include "kernels/compressed.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/dispatch.h"
#include "ops/quantized/compressed.h"
#include "ops/quantized/grids.h"
#include "rushlight/ops/functions.h"

namespace rush::cpu {
namespace {

using kernels::Grid;

/// The first along each dimension from `first` on, as float32.
Tensor leading(const Tensor& x, int64_t first) {
  return to(x.view_at(x.sizes().slice(0, first), x.strides().slice(0, first), x.offset()), DType::Float32);
}

/// Whether each element of a constant passes the test.
bool holds_throughout(const Tensor& constant, FunctionRef<bool(double)> test) {
  const Tensor distinct = constant.view_at(distinct_sizes(constant.type()), constant.strides(), constant.offset());
  return std::ranges::all_of(evaluate(distinct).to_vector<double>(), test);
}

bool is_zero(double number) { return number == 0; }

/// torchao keeps integers of 4 bits and fewer in a byte each.
bool fits_nibbles(const Tensor& matrix) {
  if (matrix.size(1) % 2 != 0 || matrix.stride(1) != 1) return false;
  const Tensor values = evaluate(matrix);
  for (int64_t row = 0; row < values.size(0); ++row) {
    const int8_t* first = static_cast<const int8_t*>(values.bytes()) + row * values.stride(0);
    uint8_t bits = 0;
    for (const int8_t value : std::span(first, values.size(1))) bits |= value + 8;
    if (bits > 15) return false;
  }
  return true;
}

void call_with(std::string_view name, std::vector<Value> leading_args, std::span<const Value> rest) {
  leading_args.insert(leading_args.end(), rest.begin(), rest.end());
  ops::call_builtin(name, Arguments(leading_args));
}

class IntegerRewriter {
 public:
  explicit IntegerRewriter(const Dataflow& dataflow) : patterns_(dataflow) {}

  bool replace(const Instruction& instruction) {
    if (instruction.results.size() != 1 || instruction.results[0].numel() == 0) return false;
    patterns_.add(instruction);
    if (instruction.is("rush::copy")) return quantize(instruction);
    if (instruction.is("aten::mul")) return dequantize(instruction) || scale_sums(instruction);
    if (instruction.is("rush::pool")) return pool(instruction);
    if (instruction.is("rush::convolution")) return convolve(instruction);
    if (instruction.is("rush::linear")) return multiply(instruction) || compress_weight(instruction);
    return instruction.is("aten::index_select") && compress_table(instruction);
  }

 private:
  /// What is known of the buffer that a quantization fills.
  struct Bytes {
    TensorType made;
    Tensor as_unsigned;  // The same elements, in the form that the kernels take.
    Grid bounds;
  };

  /// An integer product's weight, less its zero points, with a scale for each output.
  struct Filters {
    Tensor integers;
    Tensor scales;
  };

  Tensor unsigned_bytes(const Tensor& integers) const {
    const auto known = bytes_.find(integers.storage());
    if (known != bytes_.end() && known->second.made.dtype == integers.dtype()) {
      Tensor view = matching_view(integers, known->second.made, known->second.as_unsigned);
      if (view.defined()) return view;
    }
    return integers.dtype() == DType::Int8 ? ops::flip_sign_bit(integers, DType::UInt8) : integers;
  }

  /// Its `low` and `high` bound the unsigned bytes. Where 7 bits are enough, some processors have a faster product.
  Grid bounds(const Tensor& integers) const {
    const auto known = bytes_.find(integers.storage());
    return known != bytes_.end() && known->second.made.dtype == integers.dtype() ? known->second.bounds : Grid();
  }

  void remember(const Tensor& made, const Tensor& as_unsigned, const Grid& bounds) {
    bytes_.emplace(made.storage(), Bytes{made.type(), as_unsigned, bounds});
  }

  bool quantize(const Instruction& conversion) {
    const std::optional<Quantized> wanted = patterns_.quantized(conversion);
    if (!wanted) return false;
    const Tensor& result = conversion.results[0];
    const Grid& grid = wanted->grid;
    const std::optional<Dequantized> given = patterns_.dequantized(wanted->reals);
    const std::optional<Grid> before = given ? given->grid() : std::nullopt;
    const bool is_unchanged = before && before->scale == grid.scale && before->zero_point == grid.zero_point &&
                              grid.low <= bounds(given->integers).low && grid.high >= bounds(given->integers).high;
    const Tensor bytes =
        is_unchanged ? unsigned_bytes(given->integers) : ops::call("rush::quantize", wanted->reals, ops::box(grid));
    if (result.dtype() == DType::UInt8 && !is_unchanged) {
      remember(result, result, grid);
      return true;
    }
    remember(result, bytes, grid);
    if (!is_unchanged) remember(bytes, bytes, grid);
    // This copy is for readers that aren't rewritten, and so is seldom needed.
    ops::copy_as(result.dtype() == DType::Int8 ? ops::flip_sign_bit(bytes, DType::Int8) : bytes, result.type());
    return true;
  }

  bool dequantize(const Instruction& product) {
    const std::optional<Dequantized> x = patterns_.dequantized(product.results[0]);
    const std::optional<Grid> grid = x && x->is_shifted ? x->grid() : std::nullopt;
    if (!grid) return false;
    ops::call("rush::dequantize", unsigned_bytes(x->integers), ops::box(*grid));
    return true;
  }

  /// The largest real number comes from the largest integer.
  bool pool(const Instruction& pooling) {
    const std::optional<Dequantized> x =
        pooling["max"].to_bool() ? patterns_.dequantized(pooling["self"].tensor()) : std::nullopt;
    const std::optional<Grid> grid = x && x->is_shifted ? x->grid() : std::nullopt;
    if (!grid) return false;
    const Tensor largest = ops::call("rush::int8_pool", unsigned_bytes(x->integers), pooling["rows"],
                                     pooling["columns"], true, ops::box(*grid));
    remember(largest, largest, bounds(x->integers));
    ops::call("rush::dequantize", largest, ops::box(*grid));
    return true;
  }

  std::optional<Filters> filters_of(const Instruction& product) const {
    // With more terms than this, a sum of the largest bytes wouldn't fit in 32 bits.
    constexpr int64_t kMostTerms = INT32_MAX / (UINT8_MAX * UINT8_MAX);
    const Tensor& weight = product["weight"].tensor();
    const bool may_suit = is_constant(weight) && weight.dtype() == DType::Float32 && weight.numel() > 0 &&
                          weight.numel() / weight.size(0) <= kMostTerms;
    const std::optional<Dequantized> w = may_suit ? patterns_.dequantized(weight) : std::nullopt;
    if (!w || !w->is_uniform_from(1)) return std::nullopt;
    const bool is_signed = w->integers.dtype() == DType::Int8;
    if (is_signed && holds_throughout(w->zero_point, is_zero)) return Filters{w->integers, leading(w->scale, 1)};
    const auto is_on_grid = [least = is_signed ? INT8_MIN : 0](double zero) {
      return zero == std::floor(zero) && zero >= least && zero <= least + UINT8_MAX;
    };
    if (!holds_throughout(w->zero_point, is_on_grid)) return std::nullopt;
    return Filters{to(w->integers - to(w->zero_point, DType::Int16), DType::Int16), leading(w->scale, 1)};
  }

  /// The product's epilogue, which is first to multiply by `scales`.
  static std::vector<Value> scaled_epilogue(const Instruction& product, const Tensor& scales) {
    std::vector<Value> tail(ops::kWidth<ops::Epilogue>);
    ops::Epilogue epilogue = ops::Unbox<ops::Epilogue>::from(&product["bias"]);
    epilogue.scale = epilogue.scale.defined() ? epilogue.scale * scales : scales;
    ops::box(epilogue, tail.data());
    return tail;
  }

  bool convolve(const Instruction& product) {
    const std::optional<Dequantized> x = patterns_.dequantized(product["input"].tensor());
    const std::optional<Grid> grid = x ? x->grid() : std::nullopt;
    const std::optional<Filters> w = grid ? filters_of(product) : std::nullopt;
    if (!w) return false;
    // The image is padded with its zero point.
    call_with("rush::integer_convolution",
              {unsigned_bytes(x->integers), grid->zero_point, std::max(bounds(x->integers).high, grid->zero_point),
               w->integers, product["stride"], product["padding"], product["dilation"], product["groups"]},
              scaled_epilogue(product, w->scales * double{grid->scale}));
    return true;
  }

  bool multiply(const Instruction& product) {
    const std::optional<Dequantized> x = patterns_.dequantized(product["input"].tensor());
    const int64_t last = product["input"].tensor().dim() - 1;
    const std::optional<Filters> w = x && x->is_uniform_from(last) ? filters_of(product) : std::nullopt;
    if (!w) return false;
    call_with("rush::integer_linear",
              {unsigned_bytes(x->integers), bounds(x->integers).high, select(x->scale, last, 0),
               select(x->zero_point, last, 0), x->integers.dtype() == DType::Int8 ? 128 : 0, w->integers},
              scaled_epilogue(product, w->scales));
    return true;
  }

  /// The arguments of `integer_sums`.
  struct Factors {
    Tensor bytes;
    int64_t zero_point;
    Tensor weight;
  };

  /// Those of a whole matrix of sums. On processors with VNNI, torchao leaves `_int_mm` without a zero point, and takes
  /// that multiple of the weights' sums off afterwards.
  std::optional<Factors> factors_of(const Tensor& matrix) const {
    const auto difference = patterns_.source(matrix, "aten::sub");
    const auto sums = patterns_.source(difference ? difference->argument(0) : matrix, "rush::integer_sums");
    if (!sums || sums->view.sizes() != sums->made.sizes || !lies_as(sums->view.type(), sums->made.strides))
      return std::nullopt;
    Factors factors{sums->args[0].tensor(), sums->args[1].to_int(), sums->args[2].tensor()};
    if (!difference) return factors;

    const Tensor excess = difference->argument(1);
    if (factors.zero_point != 0 || difference->made.dtype != DType::Int32 || difference->args[2].to_float() != 1 ||
        !excess.defined() || !is_constant(excess) || distinct_sizes(excess.type())[0] != 1 ||
        !is_constant(factors.weight))
      return std::nullopt;
    factors.zero_point = 128;
    if (!holds_throughout(select(excess, 0, 0) - sum(factors.weight, {1}) * factors.zero_point, is_zero))
      return std::nullopt;
    return factors;
  }

  /// Scaling the rows of `_int_mm`'s sums makes it a product that can take an epilogue.
  bool scale_sums(const Instruction& product) {
    const Tensor& y = product.results[0];
    if (y.dim() != 2 || y.dtype() != DType::Float32 || !product["other"].is_tensor()) return false;
    const auto conversion = patterns_.source(product["self"].tensor(), "rush::copy");
    if (!conversion || conversion->view.dtype() != DType::Float32) return false;
    const std::optional<Factors> factors = factors_of(conversion->argument(0));
    const Tensor scale = expand(product["other"].tensor(), y.sizes());
    if (!factors || conversion->view.sizes() != y.sizes() || distinct_sizes(scale.type())[1] != 1) return false;
    ops::call("rush::integer_linear", factors->bytes, UINT8_MAX, select(scale, 1, 0), Value(), factors->zero_point,
              factors->weight, Value(), ones({y.size(1)}));
    return true;
  }

  /// The same matrix in float32, made in such a way that its readers can use the integers instead.
  Tensor compressed(const Tensor& matrix) const {
    const bool is_computed = patterns_.source(matrix, "aten::mul") || patterns_.source(matrix, "rush::copy");
    if (!is_computed || !is_constant(matrix) || matrix.dim() != 2 || matrix.numel() == 0) return {};
    const int64_t columns = matrix.size(1);
    for (int64_t group = columns; group > 0; --group) {
      if (columns % group != 0 || (group < columns && group % kernels::CompressedLayout::kBlockRows != 0)) continue;
      const std::optional<Dequantized> w = patterns_.dequantized(
          matrix.view_at({matrix.size(0), columns / group, group},
                         {matrix.stride(0), matrix.stride(1) * group, matrix.stride(1)}, matrix.offset()));
      if (!w || !w->is_uniform_from(2)) continue;
      Tensor values = flatten(w->integers, 1);
      Tensor zero_points = leading(w->zero_point, 2);
      if (values.dtype() == DType::UInt8) {
        values = ops::flip_sign_bit(values, DType::Int8);
        zero_points = zero_points - 128;
      }
      const bool nibbles = fits_nibbles(values);
      return ops::CompressedWeight{nibbles ? ops::call("rush::pack_nibbles", values) : values,
                                   leading(w->scale, 2),
                                   holds_throughout(zero_points, is_zero) ? Tensor() : zero_points,
                                   columns,
                                   group,
                                   nibbles}
          .expand();
    }
    return {};
  }

  bool compress_weight(const Instruction& product) {
    const Tensor weight = compressed(product["weight"].tensor());
    if (!weight.defined()) return false;
    std::vector<Value> args = product.args;
    args[1] = weight;
    for (Value& arg : args) {
      if (arg.is_tensor()) arg = to(arg.tensor(), DType::Float32);
    }
    to(ops::call_builtin("rush::linear", Arguments(args)).tensor(), product.results[0].dtype());
    return true;
  }

  bool compress_table(const Instruction& lookup) {
    const Tensor table = lookup.args[1].to_int() == 0 ? compressed(lookup.args[0].tensor()) : Tensor();
    if (!table.defined()) return false;
    to(index_select(table, 0, lookup.args[2].tensor()), lookup.results[0].dtype());
    return true;
  }

  QuantizationPatterns patterns_;
  std::unordered_map<std::shared_ptr<Storage>, Bytes> bytes_;
};

}  // namespace

void find_integer_products(Dataflow& dataflow) {
  IntegerRewriter rewriter(dataflow);
  bool has_changed = false;
  rewrite(dataflow, [&](const Instruction& instruction) {
    const bool is_replaced = rewriter.replace(instruction);
    has_changed = has_changed || is_replaced;
    return is_replaced;
  });
  if (!has_changed) return;
  drop_dead_instructions(dataflow);
  merge_duplicates(dataflow);
}

}  // namespace rush::cpu
