// Items and slices of everything but tensors.

#include <algorithm>

#include "frontend/python/rules.h"
#include "ops/builtins/semantics.h"

namespace rush::scripting::staged {
namespace {

int64_t position_among(const StagedValue& index, int64_t count) {
  const int64_t position = require_constant(index, kInt, "the index").to_int();
  if (position < -count || position >= count)
    reject(fmt::format("the index {} is out of range for {} items", position, count));
  return position < 0 ? position + count : position;
}

StagedValues slice_of(const StagedValues& items, const StagedValues& bounds) {
  const int64_t step = bounds[2].is(Kind::None) ? 1 : require_constant(bounds[2], kInt, "the step").to_int();
  if (step == 0) reject("the step can't be 0");
  const auto bound = [](const StagedValue& given) -> std::optional<int64_t> {
    if (given.is(Kind::None)) return std::nullopt;
    return require_constant(given, kInt, "the bound of the slice").to_int();
  };
  return ops::Slice(std::ssize(items), bound(bounds[0]), bound(bounds[1]), step).of(items);
}

StagedValue get_slice(Body& body, const StagedValue& container, const StagedValues& bounds) {
  if (container.is(Kind::List) || container.is(Kind::String)) {
    const auto bound = [&](int i) {
      return coerce(body, bounds[i], optional_of(kInt), "the bound of the slice", Leniency::Operator);
    };
    return body.apply("aten::slice", {container, bound(0), bound(1), bounds[2].is(Kind::None) ? constant(1) : bound(2)},
                      container.type);
  }
  if (container.is(Kind::Class)) return get_slice(body, iterate_module(body, container), bounds);
  const std::optional<StagedValues> items = known_items(body, container);
  if (!items) reject(fmt::format("{} can't be sliced", describe(container)), {container});
  if (container.is(Kind::Tuple)) return tuple_of(slice_of(*items, bounds));
  Series part = *of_items(slice_of(*items, bounds)).series;
  part.is_sequential = container.series->is_sequential;
  return of_series(part);
}

StagedValue tuple_item(Body& body, const StagedValue& tuple, const StagedValue& index) {
  const std::vector<Type>& types = tuple.type.arguments;
  const bool is_uniform =
      !types.empty() && std::ranges::all_of(types, [&](const Type& type) { return same_type(type, types[0]); });
  if (!index.constant && is_uniform) return get_item(body, to_list(body, tuple), {{Index::Kind::Item, {index}}});
  const int64_t position = position_among(index, std::ssize(types));
  if (tuple.has_items) return tuple.items[position];
  return types[position].kind == Kind::None ? constant({})
                                            : body.let(types[position], fmt::format("{}[{}]", tuple.code, position));
}

/// PyTorch reads a list that holds anything but numbers as it does a tuple.
bool stands_for_several(const StagedValue& index) {
  return index.is(Kind::Tuple) ||
         (index.is(Kind::List) && index.has_items && !std::ranges::all_of(index.items, &StagedValue::is_number));
}

const Index& only_index(const StagedValue& container, const std::vector<Index>& indices) {
  if (indices.size() != 1 || indices[0].kind == Index::Kind::Ellipsis)
    reject(fmt::format("{} takes one index or slice", describe(container)), {container});
  return indices[0];
}

}  // namespace

std::vector<Index> evaluate_indices(Body& body, const StagedValue& container, const Expr& index) {
  const bool has_several = index.kind == Expr::Kind::Tuple && !container.is(Kind::Class);
  std::vector<Index> indices;
  for (const Expr& part : has_several ? std::span(index.operands) : std::span(&index, 1)) {
    if (part.kind == Expr::Kind::Ellipsis || part.is_name("Ellipsis")) {
      indices.push_back({Index::Kind::Ellipsis});
    } else if (part.kind == Expr::Kind::Slice) {
      indices.push_back({Index::Kind::Slice, evaluate_items(body, part.operands).values});
    } else if (const StagedValue given = evaluate(body, part); given.form == Form::Slice) {
      indices.push_back({Index::Kind::Slice, given.items});
    } else if (const StagedValue item = as_value(body, given);
               !has_several && container.is(Kind::Tensor) && stands_for_several(item)) {
      const StagedValues items = *known_items(body, item);
      for (const StagedValue& each : items) indices.push_back({Index::Kind::Item, {each}});
    } else {
      indices.push_back({Index::Kind::Item, {item}});
    }
  }
  return indices;
}

StagedValue get_item(Body& body, const StagedValue& container, const std::vector<Index>& indices) {
  if (container.is(Kind::Tensor)) return index_tensor(body, container, indices);
  const Index& index = only_index(container, indices);
  if (index.kind == Index::Kind::Slice) return get_slice(body, container, index.parts);
  const StagedValue& key = index.parts[0];
  if (std::optional<StagedValue> own = call_special(body, container, "__getitem__", {key})) return *own;
  if (container.is(Kind::Class)) return index_module(body, container, key);
  if (container.is(Kind::Tuple)) return tuple_item(body, container, key);
  if (container.form == Form::Series) {
    if (!container.series->unrolled) return get_item(body, to_list(body, container), indices);
    return container.series->item(constant(position_among(key, *container.series->unrolled)));
  }
  if (!container.is(Kind::List) && !container.is(Kind::Dict) && !container.is(Kind::String))
    reject(fmt::format("{} can't be indexed", describe(container)), {container});
  const StagedValue typed =
      coerce(body, key, container.is(Kind::Dict) ? container.type.arguments[0] : kInt, "the index", Leniency::Operator);
  return body.apply("aten::__getitem__", {container, typed},
                    container.is(Kind::String) ? kString : container.type.arguments.back());
}

void set_item(Body& body, const StagedValue& container, const std::vector<Index>& indices, const StagedValue& value) {
  if (container.is(Kind::Tensor)) return assign_to_tensor(body, container, indices, value);
  const Index& index = only_index(container, indices);
  if (index.kind == Index::Kind::Slice) unsupported(fmt::format("assigning to a slice of {}", describe(container)));
  const StagedValue& key = index.parts[0];
  if (call_special(body, container, "__setitem__", {key, value})) return;
  if (!container.is(Kind::List) && !container.is(Kind::Dict))
    reject(fmt::format("the items of {} can't be assigned", describe(container)), {container});
  const StagedValue item = as_item_of(body, container, value, &key);
  const StagedValue typed =
      coerce(body, key, container.is(Kind::Dict) ? container.type.arguments[0] : kInt, "the index", Leniency::Operator);
  body.apply("aten::_set_item", {container, typed, item}, kNone);
}

}  // namespace rush::scripting::staged
