#include "frontend/trace/structure.h"

#include <algorithm>

#include "base/budget.h"
#include "base/check.h"
#include "core/format.h"
#include "core/value_types.h"
#include "rushlight/tensordict/tensordict.h"

namespace rush::tracing {
namespace {

using scripting::Builder;
using Pairs = std::vector<std::pair<Typed, Value>>;

/// Whether a value of the type may be of another kind than the outline.
bool is_open(const Type& type) {
  return type.kind == Type::Kind::Optional || type.kind == Type::Kind::Any || type.kind == Type::Kind::Union;
}

Typed narrowed(Builder& builder, const Typed& subject, const Value& outline) {
  Type own = subject.type.kind == Type::Kind::Optional ? subject.type.arguments[0] : type_of(outline);
  return {builder.cast(subject.value, own), std::move(own)};
}

Pairs parts_of(Builder& builder, const Typed& subject, const Value& outline) {
  Pairs parts;
  const auto item = [&](const Value& key) {
    return Typed{builder.op("aten::__getitem__", {subject.value, builder.constant(key)}),
                 subject.type.arguments.back()};
  };
  if (outline.is_dict()) {
    for (const auto& [key, part] : outline.dict().entries()) parts.emplace_back(item(key), part);
  } else if (outline.is_list()) {
    for (const Value& part : outline.items()) parts.emplace_back(item(parts.size()), part);
  } else {
    for (const ir::Register r : builder.unpack(subject.value, outline.items().size())) {
      parts.emplace_back(Typed{r, subject.type.arguments[parts.size()]}, outline.items()[parts.size()]);
    }
  }
  return parts;
}

/// Whether a value of the type is like the outline whatever it is.
bool is_certain(const Type& type, const Value& outline) {
  if (type.kind == Type::Kind::Tuple) return std::ranges::equal(type.arguments, outline.items(), is_certain);
  return type.kind == Type::Kind::Tensor || type.kind == Type::Kind::None;
}

/// `condition and rest()`, where the rest may rely on the condition.
ir::Register and_then(Builder& builder, ir::Register condition, FunctionRef<std::optional<ir::Register>()> rest) {
  ir::Node node{.kind = ir::Node::Kind::If, .inputs = {condition}};
  node.blocks.push_back(builder.block([&] {
    const std::optional<ir::Register> holds = rest();
    return scripting::Registers{holds ? *holds : builder.constant(true)};
  }));
  node.blocks.push_back(builder.block([&] { return scripting::Registers{builder.constant(false)}; }));
  return builder.add(std::move(node));
}

ir::Register test_one(Builder& builder, const Typed& subject, const Value& outline) {
  const auto compare = [&](const char* name, ir::Register a, const Value& b) {
    return builder.op(name, {a, builder.constant(b)});
  };
  if (outline.is_none()) return compare("aten::__is__", subject.value, {});
  if (is_open(subject.type)) {
    const ir::Register fits =
        subject.type.kind == Type::Kind::Optional
            ? compare("aten::__isnot__", subject.value, {})
            : builder.add({.kind = ir::Node::Kind::IsInstance, .inputs = {subject.value}, .type = type_of(outline)});
    return and_then(builder, fits,
                    [&] { return test_alike(builder, {{narrowed(builder, subject, outline), outline}}); });
  }
  const bool is_sizes = subject.type.kind == Type::Kind::List && subject.type.arguments[0].kind == Type::Kind::Int;
  if (!outline.is_container() || is_sizes) return compare("aten::eq", subject.value, outline);
  const auto test_parts = [&] { return test_alike(builder, parts_of(builder, subject, outline)); };
  if (outline.is_tuple()) return test_parts().value();
  const size_t count = outline.is_dict() ? outline.dict().entries().size() : outline.items().size();
  ir::Register fits = compare("aten::eq", builder.op("aten::len", {subject.value}), count);
  for (size_t i = 0; outline.is_dict() && i < count; ++i) {
    fits = builder.op("aten::__and__",
                      {fits, compare("aten::__contains__", subject.value, outline.dict().entries()[i].first)});
  }
  return and_then(builder, fits, test_parts);
}

}  // namespace

Value map_leaves(const Value& value, FunctionRef<Value(const Value&, const std::string&)> change,
                 const std::string& path) {
  if (!value.is_container()) return change(value, path);
  check(std::ranges::count(path, '[') < limits().nesting, "a container holds itself, or is nested more than {} deep",
        limits().nesting);
  size_t position = 0;
  return value.map_items([&](const Value& item) {
    const Value key = value.is_dict() ? value.dict().entries()[position].first : Value(position);
    ++position;
    return map_leaves(item, change, path + "[" + repr(key) + "]");
  });
}

Value map_every_tensor(const Value& value, const std::function<Tensor(const Tensor&)>& change) {
  return map_leaves(value, [&](const Value& leaf, const std::string&) -> Value {
    const std::optional<TensorDict> dict = TensorDict::held_by(leaf);
    if (!dict) return leaf.is_tensor() ? change(leaf.tensor()) : leaf;
    const std::vector<Value> tensors = dict->values(true, true);
    const Dims batch =
        tensors.empty() ? dict->batch_size() : change(tensors[0].tensor()).sizes().slice(0, dict->batch_dims());
    return dict->apply([&](std::span<const Tensor> x) { return change(x[0]); }, {}, batch);
  });
}

Arguments map_every_tensor(const Arguments& arguments, const std::function<Tensor(const Tensor&)>& change) {
  const Value changed = map_every_tensor(Value(List(arguments.to_vector())), change);
  return arguments_from(changed.items(), arguments.keywords());
}

Arguments arguments_from(std::span<const Value> values, std::span<const std::string> keywords) {
  Arguments arguments;
  for (const Value& value : values.first(values.size() - keywords.size())) arguments.add(value);
  for (const std::string& name : keywords) arguments.add(kw(name, values[arguments.values().size()]));
  return arguments;
}

Value outline_of(const Value& value) {
  return map_leaves(value, [](const Value& leaf, const std::string& path) -> Value {
    if (leaf.is_object()) fail<UnsupportedError>("a trace can't take or give {}, as at {}", describe(leaf), path);
    return leaf.is_tensor() ? Tensor::empty({0}) : leaf;
  });
}

std::string show_outline(const Value& value) {
  if (value.is_dict()) {
    std::vector<std::string> entries;
    for (const auto& [key, item] : value.dict().entries()) entries.push_back(repr(key) + ": " + show_outline(item));
    return "{" + join(entries) + "}";
  }
  if (value.is_object()) return value.object()->class_name();
  if (!value.is_container()) return value.is_tensor() ? "Tensor" : repr(value);
  return fmt::format(fmt::runtime(value.is_list() ? "[{}]" : "({})"), join(value.items(), show_outline));
}

bool is_alike(const Value& a, const Value& b, const std::function<void(const Tensor&, const Tensor&)>& pair) {
  if (a.kind() != b.kind()) return false;
  if (a.is_tensor() && pair) pair(a.tensor(), b.tensor());
  if (!a.is_container()) return a.is_tensor() || equal(a, b);
  if (!a.is_dict())
    return std::ranges::equal(a.items(), b.items(),
                              [&](const Value& x, const Value& y) { return is_alike(x, y, pair); });
  return a.dict().entries().size() == b.dict().entries().size() &&
         std::ranges::all_of(a.dict().entries(), [&](const Dict::Entry& entry) {
           const Value* other = b.dict().find(entry.first);
           return other != nullptr && is_alike(entry.second, *other, pair);
         });
}

ir::Register member_at(Builder& builder, ir::Register owner, std::string_view path) {
  const size_t dot = path.rfind('.');
  return builder.attribute(dot == path.npos ? owner : member_at(builder, owner, path.substr(0, dot)),
                           std::string(path.substr(dot + 1)));
}

std::optional<ir::Register> test_alike(Builder& builder, const Pairs& pairs) {
  std::optional<ir::Register> all;
  for (const auto& [subject, outline] : pairs) {
    if (is_certain(subject.type, outline)) continue;
    const ir::Register holds = test_one(builder, subject, outline);
    all = all ? builder.op("aten::__and__", {*all, holds}) : holds;
  }
  return all;
}

void extract_tensors(Builder& builder, const Typed& subject, const Value& outline, scripting::Registers& tensors) {
  if (show_outline(outline).find("Tensor") == std::string::npos) return;
  if (is_open(subject.type)) return extract_tensors(builder, narrowed(builder, subject, outline), outline, tensors);
  if (outline.is_tensor()) return tensors.push_back(subject.value);
  if (!outline.is_container()) return;
  for (const auto& [part, inner] : parts_of(builder, subject, outline)) extract_tensors(builder, part, inner, tensors);
}

}  // namespace rush::tracing
