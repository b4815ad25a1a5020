#include "backends/cuda/lowering/lowering.h"

#include <algorithm>

#include "backends/cuda/lowering/elementwise.h"
#include "backends/cuda/lowering/formulas.h"
#include "core/format.h"
#include "core/layout.h"

namespace rush::cuda {
namespace {

// A kernel's arguments take at most 4 KB.
constexpr int64_t kMostDimensions = 16;

const Lowering* find_lowering(const Instruction& instruction) {
  for (const auto family : {attention_lowerings, convolution_lowerings, indexing_lowerings, product_lowerings,
                            rearrangement_lowerings, recurrent_lowerings, reduction_lowerings, window_lowerings}) {
    for (const Lowering& lowering : family()) {
      if (is_among(instruction, lowering.names)) return &lowering;
    }
  }
  return nullptr;
}

bool kernels_can_address(const Tensor& x) {
  return !source_type(x.dtype()).empty() && x.dim() <= kMostDimensions &&
         std::max(x.numel(), extent(x.type())) <= INT32_MAX;
}

bool has_no_work(const Instruction& instruction) {
  return std::ranges::all_of(instruction.results, [](const Tensor& y) { return y.numel() == 0; });
}

}  // namespace

bool is_among(const Instruction& instruction, std::string_view names) {
  const std::string_view name = without_namespace(instruction.op->name());
  for (size_t at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' ')) return true;
  }
  return false;
}

Tensor along(const Tensor& vector, int64_t dim, int64_t rank) {
  if (!vector.defined()) return vector;
  return viewed(vector, Dims::filled(rank, 1).with(dim, vector.numel()),
                Dims::filled(rank, 0).with(dim, vector.dim() == 0 ? 0 : vector.stride(0)));
}

bool can_lower(const Instruction& instruction) {
  const Lowering* lowering = find_lowering(instruction);
  if (lowering == nullptr && find_formula(instruction) == nullptr) return false;
  bool fits = std::ranges::all_of(instruction.results, kernels_can_address);
  bool has_empty_argument = false;
  for_each_tensor(instruction, [&](const Tensor& x) {
    fits = fits && kernels_can_address(x);
    has_empty_argument = has_empty_argument || x.numel() == 0;
  });
  for (const Value& arg : instruction.args) fits = fits && !arg.is_complex();
  if (!fits || has_no_work(instruction)) return fits;
  // What comes of nothing, such as a sum of no terms, is left to the CPU. A cache that grows by `cat` starts empty.
  if (has_empty_argument && !is_among(instruction, "cat concat concatenate")) return false;
  if (std::ranges::any_of(instruction.results, [](const Tensor& y) { return y.numel() == 0; })) return false;
  return lowering == nullptr || lowering->accepts == nullptr || lowering->accepts(instruction);
}

bool fits_in_loop(const Instruction& instruction) {
  return !instruction.is_update() && find_formula(instruction) != nullptr && !may_fail(instruction) &&
         !has_no_work(instruction);
}

void lower(Program& program, const Instruction& instruction) {
  if (has_no_work(instruction)) return;
  const Lowering* lowering = find_lowering(instruction);
  lowering != nullptr ? lowering->lower(program, instruction) : lower_elementwise(program, instruction);
}

}  // namespace rush::cuda
