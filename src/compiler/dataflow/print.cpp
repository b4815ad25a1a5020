// A dataflow as text.
#include <unordered_map>

#include "compiler/dataflow/dataflow.h"
#include "core/format.h"

namespace rush::compiler {
namespace {

class Printer {
 public:
  std::string print(const Dataflow& dataflow) {
    const std::string inputs = join(dataflow.inputs, [&](const Tensor& x) { return define(x); });
    std::string code;
    size_t banded = 0;
    for (const Instruction& instruction : dataflow.instructions) {
      if (const std::optional<Bands>& bands = instruction.bands) {
        code += fmt::format("in bands of {} parts out of {} {{\n", bands->band, bands->parts);
        banded = bands->length;
      }
      code += line(instruction, banded > 0 ? "  " : "");
      if (banded == 1) code += "}\n";
      if (banded > 0) --banded;
    }
    const std::string outputs = join(dataflow.outputs, [&](const std::shared_ptr<Storage>& output) {
      const Storage* buffer = output.get();
      while (next_version_.contains(buffer)) buffer = next_version_[buffer];
      return buffers_[buffer].name;
    });
    return fmt::format("inputs {}\n{}{}outputs {}\n", inputs, constants_, code, outputs);
  }

 private:
  struct Definition {
    std::string name;
    Tensor view;  // The one that the name stands for.
  };

  static std::string layout(const Tensor& x) {
    return fmt::format("{}{}{}", x.type(), x.is_contiguous() ? "" : fmt::format(" strides {}", x.strides()),
                       x.offset() == 0 ? "" : fmt::format(" offset {}", x.offset()));
  }

  std::string define(const Tensor& x) {
    const Definition& buffer =
        buffers_.try_emplace(x.storage().get(), Definition{fmt::format("%{}", buffers_.size()), x}).first->second;
    return buffer.name + ": " + layout(x);
  }

  /// A constant is defined above the instructions, in the view of its first use.
  const Definition& definition_of(const Tensor& x) {
    const Storage* storage = x.storage().get();
    if (!is_constant(x)) {
      return buffers_.try_emplace(storage, Definition{fmt::format("%{}", buffers_.size()), x}).first->second;
    }
    if (const auto known = known_constants_.find(storage); known != known_constants_.end()) return known->second;
    const DerivedConstant* derived = storage->derived_constant();
    const std::string source = derived != nullptr     ? call(*derived->op, derived->args)
                               : storage->is_weight() ? "weight"
                                                      : "literal";
    const std::string name = fmt::format("${}", known_constants_.size());
    constants_ += fmt::format("{}: {} = {}\n", name, layout(x), source);
    return known_constants_[storage] = {name, x};
  }

  std::string show(const Value& value) {
    if (value.is_sequence()) return "[" + join(value.items(), [&](const Value& item) { return show(item); }) + "]";
    if (!value.is_tensor()) return repr(value);
    const Tensor& x = value.tensor();
    const Definition& known = definition_of(x);
    return x.type() == known.view.type() && x.offset() == known.view.offset() ? known.name
                                                                              : known.name + " as " + layout(x);
  }

  /// Leaves out the arguments that have their default values, and names all but the leading tensors.
  std::string call(const ops::Operator& op, const std::vector<Value>& args) {
    std::vector<std::string> shown;
    bool is_leading = true;
    for (size_t i = 0; i < args.size(); ++i) {
      const Parameter* parameter = i < op.signature.parameters.size() ? &op.signature.parameters[i] : nullptr;
      const bool has_default = parameter != nullptr && parameter->default_value;
      is_leading = is_leading && args[i].is_tensor() && !has_default;
      if (has_default && equal(args[i], *parameter->default_value)) continue;
      shown.push_back((is_leading || parameter == nullptr ? "" : parameter->name + "=") + show(args[i]));
    }
    return fmt::format("{}({})", without_namespace(op.name()), join(shown));
  }

  std::string line(const Instruction& instruction, const std::string& indent) {
    std::string text = call(*instruction.op, instruction.args);
    if (instruction.is_update()) {
      const Storage* target = instruction.args[0].tensor().storage().get();
      next_version_[target] = instruction.results[0].storage().get();
      const Tensor& whole = buffers_[target].view;
      const Tensor updated(instruction.results[0].storage(), whole.type(), whole.offset());
      return fmt::format("{}{} = {} in place\n", indent, define(updated), text);
    }
    if (instruction.is_fused_loop()) {
      text += " {\n";
      for (const Instruction& inner : instruction.body) text += line(inner, indent + "  ");
      text += indent + "}";
    }
    return fmt::format("{}{} = {}\n", indent, join(instruction.results, [&](const Tensor& x) { return define(x); }),
                       text);
  }

  std::unordered_map<const Storage*, Definition> buffers_;
  std::unordered_map<const Storage*, Definition> known_constants_;
  std::unordered_map<const Storage*, const Storage*> next_version_;
  std::string constants_;
};

}  // namespace

std::string to_string(const Dataflow& dataflow) { return Printer().print(dataflow); }

}  // namespace rush::compiler
