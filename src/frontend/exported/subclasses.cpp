#include "frontend/exported/subclasses.h"

#include "base/check.h"
#include "core/format.h"
#include "formats/pickle_globals.h"
#include "frontend/exported/schema.h"

namespace rush::archive::exported {

std::optional<Subclass> Subclass::inner(const std::string& name) const {
  const Value* found = attributes.find(name);
  check<FileError>(found != nullptr && (found->is_tensor() || io::is_subclass(*found)),
                   "its tensor '{}' has no inner tensor '{}'", path, name);
  return found->is_tensor() ? std::nullopt : std::optional(Subclass{path + "." + name, found->dict()});
}

ir::Register Subclass::as_weight(scripting::Builder& builder, ir::Register holder,
                                 std::string_view operator_name) const {
  const Value fields = attributes;
  const std::string& cls = fields[io::kClassKey].string();
  const auto has = [&](std::string_view name) { return optional_field(fields, name) != nullptr; };
  const bool is_affine =
      cls == "torchao.quantization.Int8Tensor" || cls == "torchao.quantization.IntxUnpackedToInt8Tensor";
  const bool changes_inputs = has("act_quant_kwargs") || has("act_pre_scale") || has("activation_quantization");
  check<UnsupportedError>(
      is_affine && (operator_name == "aten::embedding" || (operator_name == "aten::linear" && !changes_inputs)),
      "the program passes '{}' to {}, and only the Python code of its class {} says what that does. Call "
      "run_decompositions() before saving it, which writes that out",
      path, operator_name, cls);
  return builder.op("torchao::dequantize_affine",
                    {builder.attribute(holder, "qdata"), builder.constant(List(fields["block_size"].items())),
                     builder.attribute(holder, "scale"),
                     has("zero_point") ? builder.attribute(holder, "zero_point") : builder.constant(Value()),
                     builder.constant(DType::Int8), builder.constant(fields["dtype"])},
                    {"output_dtype"});
}

}  // namespace rush::archive::exported
