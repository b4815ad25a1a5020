#include "formats/op_contexts.h"

#include <limits>

#include "base/check.h"
#include "core/format.h"

namespace rush::io {
namespace {

std::vector<std::string> context_fields(std::string_view class_name) {
  if (class_name == kLinearContext) return {"weight", "bias", "output_min", "output_max"};
  if (class_name == kConvolutionContext)
    return {"weight", "bias", "stride", "padding", "dilation", "groups", "output_min", "output_max"};
  return {"weight", "bias", "stride", "padding", "output_padding", "dilation", "groups", "output_min", "output_max"};
}

}  // namespace

bool is_op_context_class(std::string_view name) {
  return name == kLinearContext || name == kConvolutionContext || name == kTransposedContext;
}

bool is_op_context(const Value& value) {
  return value.is_tuple() && value.tuple().names() && is_op_context_class(value.tuple().names()->type);
}

Value make_op_context(std::string_view class_name, std::span<const Value> parts) {
  const auto names =
      std::make_shared<const TupleNames>(TupleNames{std::string(class_name), context_fields(class_name)});
  check(parts.size() == names->fields.size(), "a {} has {} parts, but this one has {}", unqualified(class_name),
        names->fields.size(), parts.size());
  // The lists are copied, so that a later change to the caller's doesn't reach the context.
  std::vector<Value> own;
  for (const Value& part : parts) own.push_back(part.is_list() ? List(part.items()) : part);
  Value layer = Tuple(std::move(own), names);

  // The other settings are checked against the input, by the operator that runs the layer.
  const Tensor& weight = layer["weight"].tensor();
  const int64_t rank = class_name == kLinearContext ? 2 : 4;
  check(weight.dtype() == DType::Float32 && weight.dim() == rank,
        "the weight of a {} must be float32 with {} dimensions, but it is {}", unqualified(class_name), rank,
        weight.type());
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double least = layer["output_min"].is_none() ? -kInfinity : layer["output_min"].to_float();
  const double most = layer["output_max"].is_none() ? kInfinity : layer["output_max"].to_float();
  check(least < most, "a {} can't clamp its output from {} to {}", unqualified(class_name), least, most);
  return layer;
}

}  // namespace rush::io
