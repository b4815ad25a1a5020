#include "backends/cpu/parts.h"

#include "core/layout.h"
#include "ops/dispatch/arguments.h"

namespace rush::cpu {

std::vector<Part> parts_of(const compiler::Instruction& instruction) {
  const Tensor& whole = instruction.results[0];
  std::vector<Part> parts;
  int64_t offset = 0;
  if (instruction.is("aten::cat")) {
    for (const Value& item : instruction["tensors"].items()) {
      const Tensor& x = item.tensor();
      if (x.numel() == 0) continue;
      if (x.dtype() == whole.dtype()) parts.push_back({x, offset});
      const int64_t dim = wrap_dim(instruction["dim"].to_int(), whole.dim());
      offset += x.size(dim) * whole.stride(dim);
    }
  } else if (compiler::is_padding(instruction) && instruction["self"].tensor().numel() > 0) {
    const auto pad = ops::unbox<Dims>(instruction.args[1]);
    for (int64_t i = 0; i < pad.size(); i += 2) {
      if (pad[i] < 0 || pad[i + 1] < 0) return {};
      offset += pad[i] * whole.stride(-1 - i / 2);
    }
    parts.push_back({instruction["self"].tensor(), offset});
  }
  return parts;
}

}  // namespace rush::cpu
