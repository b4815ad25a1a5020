#include "quantize/weights.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "base/watchdog.h"
#include "core/nested.h"
#include "core/storage.h"
#include "program/module/properties.h"
#include "program/module/tree.h"
#include "program/source/ast.h"
#include "program/source/spelling.h"

namespace rush::quantization {
namespace {

using NodeKind = ir::Node::Kind;

// Smaller ones would save nothing, once they have scales.
constexpr int64_t kFewestElements = 256;

struct WeightParameter {
  std::string_view op;
  size_t index;
  Use use;
};

constexpr size_t kAnyIndex = SIZE_MAX;
constexpr WeightParameter kWeightParameters[] = {
    {"linear", 1, Use::Rows},
    {"_native_multi_head_attention", kAnyIndex, Use::Rows},
    {"_transformer_encoder_layer_fwd", kAnyIndex, Use::Rows},
    {"matmul", 1, Use::Columns},
    {"mm", 1, Use::Columns},
    {"addmm", 2, Use::Columns},
    {"embedding", 0, Use::Table},
    {"embedding_bag", 0, Use::Table},
    {"_embedding_bag", 0, Use::Table},
    {"bmm", 1, Use::Factor},
    {"baddbmm", 2, Use::Factor},
    {"einsum", 1, Use::Factor},
    {"_grouped_mm", 1, Use::Factor},
    {"_weight_norm", 0, Use::Factor},
    {"lstm", kAnyIndex, Use::Factor},
    {"gru", kAnyIndex, Use::Factor},
    {"rnn_tanh", kAnyIndex, Use::Factor},
    {"rnn_relu", kAnyIndex, Use::Factor},
    {"lstm_cell", kAnyIndex, Use::Rows},
    {"gru_cell", kAnyIndex, Use::Rows},
};

// These give their first argument, or parts of it.
constexpr std::string_view kViewers[] = {
    "chunk",  "select",      "index", "index_select", "unbind",     "split",   "split_with_sizes", "slice",
    "narrow", "__getitem__", "to",    "detach",       "contiguous", "type_as", "unsqueeze",        "data"};
constexpr std::string_view kTransposers[] = {"t", "transpose", "permute", "T", "mT", "numpy_T"};

/// What is known of a register before the code runs.
struct Known {
  struct View {
    size_t weight;
    bool is_transposed;
    auto operator<=>(const View&) const = default;
  };

  const ir::Instance* module = nullptr;
  std::string spelling;    // Of the module, from the function's first parameter.
  std::set<View> weights;  // Those that it may be a view of, or hold.
};

class WeightFinder {
 public:
  explicit WeightFinder(const ir::Instance& root) {
    for (const auto& [path, module] : nn::all_paths(root)) note_fields(path, *module.as<ir::Instance>());
    for (const auto& [path, module] : root.named_modules()) {
      const ir::Instance& instance = *module.as<ir::Instance>();
      const ir::Class& cls = *instance.cls();
      for (const auto* functions : {&cls.methods, &cls.pre_hooks, &cls.hooks}) {
        for (const ir::Function* method : *functions) {
          if (method->source.def != nullptr)
            walk({method, &path}, {Known{&instance, std::string(method->source.def->parameters.at(0).name)}});
        }
      }
    }
  }

  std::vector<Weight> take() && {
    std::vector<Weight> found;
    for (size_t i = 0; i < weights_.size(); ++i) {
      Weight& weight = weights_[i];
      const auto may_be_read_unseen = [&](const Weight::Holder& holder) {
        return has_loose_modules_ && untraced_fields_.contains(holder.field);
      };
      weight.is_fixed =
          fixed_.contains(weight.tensor.storage().get()) || std::ranges::any_of(weight.holders, may_be_read_unseen);
      // It is stored transposed, and a transposed tensor has no other shape to be viewed in.
      if (weight.use == Use::Columns && reshaped_.contains(i)) weight.use = Use::Unknown;
      found.push_back(std::move(weight));
    }
    return found;
  }

 private:
  /// A function is walked once as a method of its module, and again wherever a call passes it weights.
  struct Frame {
    const ir::Function* function;
    const std::string* module;  // Null in a walk of the second kind.
    std::vector<Known> registers;
  };

  static bool is_candidate(const Value& value) {
    return value.is_tensor() && value.tensor().dtype() == DType::Float32 && value.tensor().dim() >= 2 &&
           value.tensor().numel() >= kFewestElements;
  }

  /// Whether its parts and its getter can have the names that they need.
  static bool has_free_names(const ir::Class& cls, const std::string& field) {
    const std::string getter = nn::getter_of(field);
    return scripting::is_identifier(getter) && cls.find_method(getter) == nullptr &&
           std::ranges::none_of(std::array{"_values", "_scales", "_steps", "_shape"},
                                [&](const char* part) { return cls.find_field(field + part).has_value(); });
  }

  /// Tied weights are often separate views of the same elements.
  size_t number_of(const Tensor& x) {
    const auto [entry, is_new] =
        numbers_.try_emplace({x.storage().get(), x.offset(), repr(Tuple{x.sizes(), x.strides()})}, weights_.size());
    if (is_new) weights_.push_back({x});
    return entry->second;
  }

  void note_fields(const std::string& path, const ir::Instance& instance) {
    const ir::Class& cls = *instance.cls();
    const bool is_first = seen_.insert(&instance).second;
    for (size_t slot = 0; slot < cls.fields().size(); ++slot) {
      const ir::Field& field = cls.fields()[slot];
      const Value& value = instance.slots()[slot];
      if (field.role == ir::Field::Role::Parameter && is_candidate(value)) {
        if (instance.has_method("__getstate__") || !has_free_names(cls, field.name))
          fixed_.insert(value.tensor().storage().get());
        Weight& weight = weights_[number_of(value.tensor())];
        weight.names.push_back(nn::join_path(path, field.name));
        if (is_first) weight.holders.push_back({path, field.name});
      } else {
        for_each_tensor(value, [&](const Tensor& x) { fixed_.insert(x.storage().get()); });
      }
    }
  }

  void fix(const Known& known) {
    for (const Known::View& view : known.weights) fixed_.insert(weights_[view.weight].tensor.storage().get());
  }

  void walk(Frame frame, const std::vector<Known>& arguments) {
    check_stack();
    const ir::Graph& graph = frame.function->graph();
    frame.registers.resize(graph.register_count);
    for (size_t i = 0; i < std::min(arguments.size(), graph.body.parameters.size()); ++i)
      frame.registers[graph.body.parameters[i]] = arguments[i];
    walk(graph.body, frame);
  }

  void walk(const ir::Block& block, Frame& frame) {
    for (const ir::Node& node : block.nodes) {
      Known result = evaluate(node, frame);
      for (const ir::Register output : node.outputs) frame.registers[output] = result;
      for (const ir::Block& inner : node.blocks) {
        walk(inner, frame);
        for (size_t i = 0; node.kind != NodeKind::Loop && i < node.outputs.size(); ++i)
          frame.registers[node.outputs[i]].weights.merge(std::set(frame.registers[inner.results[i]].weights));
      }
      const size_t receivers =
          node.kind == NodeKind::GetAttr || node.kind == NodeKind::SetAttr || node.kind == NodeKind::CallMethod ? 1 : 0;
      note_loose_modules(std::span(node.inputs).subspan(receivers), frame);
    }
    note_loose_modules(block.results, frame);
  }

  void note_loose_modules(std::span<const ir::Register> registers, const Frame& frame) {
    for (const ir::Register r : registers)
      has_loose_modules_ = has_loose_modules_ || frame.registers[r].module != nullptr;
  }

  Known evaluate(const ir::Node& node, const Frame& frame) {
    const auto input = [&](size_t i) -> const Known& { return frame.registers[node.inputs[i]]; };
    Known result;
    switch (node.kind) {
      case NodeKind::Constant:
        return read_constant(node, frame);
      case NodeKind::GetAttr:
        return read_field(input(0), node, frame);
      case NodeKind::SetAttr:
        fix(read_field(input(0), node, {}));
        fix(input(1));
        return {};
      case NodeKind::Call:
      case NodeKind::CallMethod:
        follow_call(node, frame);
        return {};
      case NodeKind::Operator:
        return node.inputs.empty() ? Known() : apply_operator(node, frame);
      case NodeKind::MakeList:
      case NodeKind::MakeTuple:
      case NodeKind::Unpack:
        for (size_t i = 0; i < node.inputs.size(); ++i) result.weights.merge(std::set(input(i).weights));
        return result;
      default:
        return {};
    }
  }

  Known read_constant(const ir::Node& node, const Frame& frame) {
    if (!is_candidate(node.constant)) return {};
    const size_t number = number_of(node.constant.tensor());
    Weight& weight = weights_[number];
    if (weight.names.empty()) weight.names.emplace_back(node.span);
    if (frame.module != nullptr) weight.reads.push_back({*frame.module, frame.function, node.span});
    return {.weights = {{number, false}}};
  }

  Known read_field(const Known& object, const ir::Node& node, const Frame& frame) {
    if (object.module == nullptr) untraced_fields_.insert(node.name);
    const std::optional<size_t> slot =
        object.module != nullptr ? object.module->cls()->find_field(node.name) : std::nullopt;
    if (!slot) return {};
    const Value& value = object.module->slots()[*slot];
    if (nn::as_module(value) != nullptr)
      return {ir::Instance::find(value), scripting::spell_attribute(object.spelling, node.name)};
    if (!is_candidate(value)) return {};
    const size_t number = number_of(value.tensor());
    if (frame.module != nullptr)
      weights_[number].reads.push_back({*frame.module, frame.function, node.span, object.spelling, node.name});
    return {.weights = {{number, false}}};
  }

  void follow_call(const ir::Node& node, const Frame& frame) {
    const ir::Instance* self = node.kind == NodeKind::CallMethod ? frame.registers[node.inputs[0]].module : nullptr;
    const ir::Function* callee = self != nullptr ? self->find_method(node.name) : node.function;
    if (callee == nullptr) return;
    const std::vector<Parameter>& parameters = callee->signature().parameters;
    const size_t receivers = self != nullptr ? 1 : 0;
    const size_t positional = node.inputs.size() - node.keywords.size();
    std::vector<Known> arguments(receivers + parameters.size());
    std::vector<std::set<Known::View>> passed(arguments.size());
    for (size_t i = receivers; i < node.inputs.size(); ++i) {
      const size_t place =
          i < positional ? i
                         : receivers + (std::ranges::find(parameters, node.keywords[i - positional], &Parameter::name) -
                                        parameters.begin());
      if (place < arguments.size()) passed[place] = arguments[place].weights = frame.registers[node.inputs[i]].weights;
    }
    if (self != nullptr) arguments[0].module = self;
    const bool has_weights = std::ranges::any_of(passed, [](const auto& views) { return !views.empty(); });
    if (has_weights && walked_.emplace(callee, self, std::move(passed)).second) walk({callee}, arguments);
  }

  Known apply_operator(const ir::Node& node, const Frame& frame) {
    const std::string_view name = std::string_view(node.name).substr(node.name.rfind(':') + 1);
    const size_t positional = node.inputs.size() - node.keywords.size();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Known& argument = frame.registers[node.inputs[i]];
      const std::string_view keyword = i < positional ? std::string_view() : node.keywords[i - positional];
      if (keyword == "out" || (i == 0 && name.ends_with('_') && !name.ends_with("__"))) fix(argument);
      for (const Known::View& view : argument.weights) note_use(view, name, i, keyword == "weight");
    }
    const Known& first = frame.registers[node.inputs[0]];
    const bool transposes = std::ranges::count(kTransposers, name) > 0;
    Known result;
    for (const Known::View& view : first.weights) {
      if (name == "view") reshaped_.insert(view.weight);
      if (transposes || std::ranges::count(kViewers, name) > 0)
        result.weights.insert({view.weight, view.is_transposed != transposes});
    }
    return result;
  }

  void note_use(const Known::View& view, std::string_view op, size_t index, bool is_named_weight) {
    Weight& weight = weights_[view.weight];
    Use use = Use::Unknown;
    const auto* known = std::ranges::find(kWeightParameters, op, &WeightParameter::op);
    if (op.starts_with("conv") || op.starts_with("_convolution")) {
      if (index == 1 || is_named_weight) use = Use::Filters;
    } else if (known != std::end(kWeightParameters) &&
               (known->index == index || known->index == kAnyIndex || is_named_weight)) {
      use = known->use;
    }
    if (view.is_transposed && (use == Use::Rows || use == Use::Columns))
      use = use == Use::Rows ? Use::Columns : Use::Rows;
    if (use == Use::Columns && weight.tensor.dim() > 2) use = Use::Factor;
    weight.use = std::max(weight.use, use);
  }

  std::vector<Weight> weights_;
  std::map<std::tuple<const Storage*, int64_t, std::string>, size_t> numbers_;
  std::set<const ir::Instance*> seen_;
  std::set<std::tuple<const ir::Function*, const ir::Instance*, std::vector<std::set<Known::View>>>> walked_;
  std::set<const Storage*> fixed_;  // Written to, or held in a way that can't be changed.
  std::set<size_t> reshaped_;
  // A module that is passed on or put in a container may be the object of any read whose object is unknown.
  bool has_loose_modules_ = false;
  std::set<std::string> untraced_fields_;
};

}  // namespace

std::vector<Weight> find_weights(const ir::Instance& root) { return WeightFinder(root).take(); }

}  // namespace rush::quantization
