#include "core/value_types.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

Value as_tuple(const Dict::Entry& entry) { return Tuple{entry.first, entry.second}; }

enum class Part { Key, Value, Item };

template <Part kPart>
Value listed(const Dict& dict) {
  std::vector<Value> items;
  items.reserve(dict.entries().size());
  for (const Dict::Entry& entry : dict.entries())
    items.push_back(kPart == Part::Item ? as_tuple(entry) : kPart == Part::Key ? entry.first : entry.second);
  Value list = List(std::move(items));
  if (const std::shared_ptr<const Type> declared = Value(dict).declared_type()) {
    const std::vector<Type>& parts = declared->arguments;
    Type item = kPart == Part::Item ? Type{Type::Kind::Tuple, parts} : parts[kPart == Part::Key ? 0 : 1];
    list.declare(std::make_shared<const Type>(Type{Type::Kind::List, {std::move(item)}}));
  }
  return list;
}

Value get(const Dict& dict, const Value& key, const Value& fallback) {
  const Value* found = dict.find(key);
  return found != nullptr ? *found : fallback;
}

Value pop(const Dict& dict, const Value& key) {
  Value value = dict.at(key);
  if (dict.entries().size() == 1) remember_type(dict);
  dict.erase(key);
  return value;
}

}  // namespace

void define_dicts(Definitions& ops) {
  const auto copy = [](const Dict& dict) { return typed_like(dict, Dict(dict.entries())); };
  ops.composite("aten::dict() -> Dict(t, t)", [] { return Dict(); });
  ops.composite("aten::dict(Dict(t, t) self) -> Dict(t, t)", copy);
  ops.composite("aten::dict((t, t)[] inputs) -> Dict(t, t)", [](const List& pairs) {
    std::vector<Dict::Entry> entries;
    for (const Value& pair : pairs.items()) entries.emplace_back(pair[0], pair[1]);
    return Dict(std::move(entries));
  });
  ops.composite("aten::copy(Dict(t, t) self) -> Dict(t, t)", copy);

  ops.composite("aten::keys(Dict(t, t) self) -> t[]", listed<Part::Key>);
  ops.composite("aten::values(Dict(t, t) self) -> t[]", listed<Part::Value>);
  ops.composite("aten::items(Dict(t, t) self) -> (t, t)[]", listed<Part::Item>);
  ops.composite("aten::get(Dict(t, t) self, t key, t default_value=None) -> t", get);
  ops.composite("aten::__contains__(Dict(t, t) dict, t key) -> bool",
                [](const Dict& dict, const Value& key) { return dict.find(key) != nullptr; });

  ops.edit("aten::setdefault(Dict(t, t)(a!) self, t key, t default_value) -> t",
           [](const Dict& dict, const Value& key, const Value& fallback) {
             if (dict.find(key) == nullptr) dict.set(key, fallback);
             return dict.at(key);
           });
  ops.edit("aten::update(Dict(t, t)(a!) self, Dict(t, t) to_add) -> ()", [](const Dict& dict, const Dict& other) {
    for (const auto& [key, value] : other.entries()) dict.set(key, value);
  });
  ops.edit("aten::pop(Dict(t, t)(a!) self, t key) -> t", pop);
  ops.edit("aten::pop(Dict(t, t)(a!) self, t key, t default_value) -> t",
           [](const Dict& dict, const Value& key, const Value& fallback) {
             return dict.find(key) != nullptr ? pop(dict, key) : fallback;
           });
  // TorchScript takes the first entry, where Python takes the last.
  ops.edit("aten::popitem(Dict(t, t)(a!) self) -> (t, t)", [](const Dict& dict) {
    check(!dict.entries().empty(), "the dict is empty");
    Value item = as_tuple(dict.entries().front());
    pop(dict, item[0]);
    return item;
  });
  ops.edit("aten::Delete(Dict(t, t)(a!) self, t key) -> ()",
           [](const Dict& dict, const Value& key) { pop(dict, key); });
  ops.edit("aten::clear(Dict(t, t)(a!) self) -> ()", [](const Dict& dict) {
    remember_type(dict);
    dict.clear();
  });
}

}  // namespace rush::ops
