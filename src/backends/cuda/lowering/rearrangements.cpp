// Operators that move elements to places which their arguments' shapes decide.
#include <numeric>

#include "backends/cuda/lowering/elementwise.h"
#include "base/integers.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/aten/nn/filters.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/ops/functions.h"

namespace rush::cuda {
namespace {

/// For each dimension, the position in the input that each position of the result comes from, or -1 for none. A
/// dimension with an empty table stays as it is.
using Sources = std::vector<std::vector<int64_t>>;

void rearrange(Program& program, const Instruction& call, const Sources& sources, const Value& filler = 0) {
  const Tensor& x = call["self"].tensor();
  const Tensor& y = call.results[0];
  Kernel kernel("rearrange", y.sizes());
  kernel.array("y", y).type("Y", y.dtype()).code("  int at = 0;\n  bool is_inside = true;");
  Dims strides = x.strides();
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (sources[d].empty()) continue;
    const Tensor table = Tensor::from(sources[d]).dense_copy(DType::Int32);
    kernel.array(fmt::format("source{}", d), along(table, d, y.dim()))
        .integer(fmt::format("stride{}", d), std::exchange(strides[d], 0))
        .code(fmt::format("  at += *source{0} * stride{0};\n  is_inside &= *source{0} >= 0;", d));
  }
  const Tensor number = ops::scalar_tensor(filler, y.dtype());
  const DType computed = ops::compute_dtype(y.dtype());
  kernel.array("x", x, strides)
      .number("filler", computed == DType::Int64 ? Value(number.item<int64_t>()) : number.item<double>(), computed);
  program.launch(kernel.code("  *y = is_inside ? x[at] : convert<Y>(filler);"));
}

/// The CPU's operator says where each position comes from, by padding a row of positions.
void lower_padding(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const bool is_constant = call.is("aten::constant_pad_nd");
  const std::string& name = call.op->name();
  const char* mode = is_constant                             ? "constant"
                     : name.starts_with("aten::reflection")  ? "reflect"
                     : name.starts_with("aten::replication") ? "replicate"
                                                             : "circular";
  const Dims pad = ops::unbox<Dims>(call.args[1]);
  Sources sources(x.dim());
  for (int64_t i = 0; i < pad.size() / 2; ++i) {
    const int64_t d = x.dim() - 1 - i;
    const Tensor from_one = view(arange(x.size(d)) + 1, {1, 1, x.size(d)});
    sources[d] = (ops::call("aten::pad", from_one, pad.slice(2 * i, 2 * i + 2), mode) - 1).to_vector<int64_t>();
  }
  rearrange(program, call, sources, is_constant ? call["value"] : 0);
}

void lower_flip_or_roll(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const Dims dims = ops::unbox<Dims>(call["dims"]);
  Sources sources(x.dim());
  for (int64_t i = 0; i < dims.size() && x.dim() > 0; ++i) {
    const int64_t size = x.size(dims[i]);
    std::vector<int64_t>& table = sources[wrap_dim(dims[i], x.dim())];
    if (table.empty()) table = arange(size).to_vector<int64_t>();
    call.is("aten::flip") ? void(std::ranges::reverse(table))
                          : void(std::ranges::rotate(table, table.end() - floor_mod(call["shifts"][i].to_int(), size)));
  }
  rearrange(program, call, sources);
}

void lower_nearest(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const int64_t dim = call["dim"].to_int();
  const auto choose = call["precise"].to_bool() ? ops::nearest_inputs<double> : ops::nearest_inputs<float>;
  Sources sources(x.dim());
  sources[dim] = choose({x.size(dim), call["size"].to_int(), ops::unbox<std::optional<double>>(call["factor"])},
                        call["centred"].to_bool());
  rearrange(program, call, sources);
}

void lower_cat(Program& program, const Instruction& call) {
  const Tensor& y = call.results[0];
  const int64_t dim = wrap_dim(call["dim"].to_int(), y.dim());
  int64_t start = 0;
  for (const Value& part : call["tensors"].items()) {
    const Tensor& x = part.tensor();
    if (x.numel() == 0) continue;
    copy(program, y.view_at(x.sizes(), y.strides(), y.offset() + start * y.stride(dim)), x);
    start += x.size(dim);
  }
}

/// `x` with dimension `dim` cut into runs of `inner`.
Tensor cut_into_runs(const Tensor& x, int64_t dim, int64_t inner) {
  Dims sizes = x.sizes().with(dim, inner);
  Dims strides = x.strides();
  sizes.insert(dim, x.size(dim) / inner);
  strides.insert(dim, x.stride(dim) * inner);
  return viewed(x, sizes, strides);
}

void lower_pixel_shuffle(Program& program, const Instruction& call) {
  const bool to_image = call.is("aten::pixel_shuffle");
  const Tensor& image = to_image ? call.results[0] : call["self"].tensor();
  const Tensor& channels = to_image ? call["self"].tensor() : call.results[0];
  const int64_t factor = call.args[1].to_int();
  const int64_t c = image.dim() - 3;
  // Both become [..., channel, row, row in the cell, column, column in the cell].
  const Tensor cells = cut_into_runs(cut_into_runs(image, c + 2, factor), c + 1, factor);
  const Tensor parts = permute(cut_into_runs(cut_into_runs(channels, c, factor * factor), c + 1, factor),
                               Dims::range(c) + Dims{c, c + 3, c + 1, c + 4, c + 2});
  to_image ? copy(program, cells, parts) : copy(program, parts, cells);
}

void lower_channel_shuffle(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const int64_t groups = call["groups"].to_int();
  copy(program, cut_into_runs(call.results[0], 1, groups), transpose(cut_into_runs(x, 1, x.size(1) / groups), 1, 2));
}

void lower_triangle(Program& program, const Instruction& call) {
  const Tensor& y = call.results[0];
  Kernel kernel("triangle", y.sizes());
  kernel.array("y", y)
      .array("x", call["self"].tensor())
      .coordinate("row", y.dim() - 2)
      .coordinate("column", y.dim() - 1)
      .integer("diagonal", call["diagonal"].to_int())
      .integer("is_upper", call.is("aten::triu") ? 1 : 0)
      .type("Y", y.dtype());
  program.launch(
      kernel.code("  *y = (is_upper ? column - row >= diagonal : column - row <= diagonal) ? *x : convert<Y>(0);"));
}

constexpr Lowering kRearrangements[] = {
    {"cat concat concatenate", lower_cat},
    {"constant_pad_nd _pad_circular reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
     "replication_pad2d replication_pad3d",
     lower_padding},
    {"flip roll", lower_flip_or_roll},
    {"resample_nearest", lower_nearest},
    {"pixel_shuffle pixel_unshuffle", lower_pixel_shuffle},
    {"channel_shuffle native_channel_shuffle", lower_channel_shuffle},
    {"tril triu", lower_triangle},
};

}  // namespace

std::span<const Lowering> rearrangement_lowerings() { return kRearrangements; }

}  // namespace rush::cuda
