#include "program/source/intrinsics.h"

#include <algorithm>

#include "base/fork.h"
#include "core/format.h"
#include "program/source/builder.h"
#include "program/source/library.h"
#include "program/source/lower.h"

namespace rush::scripting {
namespace {

// Files hold these texts, so a change to one needs a new name.
constexpr std::string_view kIntrinsicPackage = "__torch__.rushlight.quantized.";
constexpr std::string_view kIntrinsics = R"(def expand_int8(values: Tensor, scales: Tensor, columns: int) -> Tensor:
  blocks = torch.mul(torch.unflatten(values, 1, [-1, 32]), torch.unsqueeze(torch.to(scales, 6), 2))
  return torch.contiguous(torch.narrow(torch.flatten(blocks, 1), 1, 0, columns))
def expand_int4(values: Tensor, scales: Tensor, columns: int) -> Tensor:
  halves = [torch.bitwise_and(values, 15), torch.bitwise_right_shift(values, 4)]
  whole = torch.sub(torch.to(torch.flatten(torch.stack(halves, 2), 1), 6), 8)
  blocks = torch.mul(torch.unflatten(whole, 1, [-1, 32]), torch.unsqueeze(torch.to(scales, 6), 2))
  return torch.contiguous(torch.narrow(torch.flatten(blocks, 1), 1, 0, columns))
def expand_calibrated(values: Tensor, scales: Tensor, steps: Tensor, zero_point: int, largest: int) -> Tensor:
  groups = torch.size(steps, 0)
  factors = torch.mul(torch.reshape(scales, [groups, -1, 1]), torch.unsqueeze(steps, 1))
  filters = torch.mul(torch.flatten(values, 2), torch.unsqueeze(torch.flatten(factors, 0, 1), 2))
  return torch.reshape_as(filters, values)
)";

Library& intrinsic_library() {
  return *made_once([] {
    return std::make_unique<Library>([](const std::string& file) {
      return file == "__torch__/rushlight/quantized.py" ? std::optional(std::string(kIntrinsics)) : std::nullopt;
    });
  });
}

/// Compares two functions by the expressions for their results. PyTorch renames and reorders the steps when it saves.
struct ExpressionMatch {
  bool operator()(ir::Register a, ir::Register b) const {
    const auto x = std::ranges::find(first.nodes, std::vector{a}, &ir::Node::outputs);
    const auto y = std::ranges::find(second.nodes, std::vector{b}, &ir::Node::outputs);
    if (x == first.nodes.end() || y == second.nodes.end()) return a == b && a < first.parameters.size();
    return x->kind == y->kind && x->name == y->name && x->keywords == y->keywords &&
           repr(x->constant) == repr(y->constant) && std::ranges::equal(x->inputs, y->inputs, *this);
  }

  const ir::Block& first;
  const ir::Block& second;
};

}  // namespace

const ir::Function& intrinsic(std::string_view name) {
  return intrinsic_library().function_named(fmt::format("{}{}", kIntrinsicPackage, name));
}

std::optional<ir::Graph> as_intrinsic(std::string_view qualified_name, const ir::Graph& graph) {
  if (!qualified_name.starts_with(kIntrinsicPackage)) return std::nullopt;
  const std::string_view name = unqualified(qualified_name);
  const Definition* known = intrinsic_library().find(fmt::format("{}{}", kIntrinsicPackage, name));
  if (known == nullptr) return std::nullopt;
  const ir::Block wanted = lower(intrinsic_library(), *known->source, known->file).body;
  const ir::Block& given = graph.body;
  if (given.parameters != wanted.parameters || given.nodes.size() != wanted.nodes.size() ||
      !ExpressionMatch{given, wanted}(given.results[0], wanted.results[0]))
    return std::nullopt;
  Builder builder;
  Registers parameters(wanted.parameters.size());
  std::ranges::generate(parameters, [&] { return builder.parameter(); });
  const ir::Register result = builder.op(fmt::format("rush::{}", name), parameters);
  return std::move(builder).finish(result);
}

}  // namespace rush::scripting
