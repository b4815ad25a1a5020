// What can be looped over or unpacked.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {

Series series_of(Body& body, const StagedValue& operand) {
  if (operand.form == Form::Series) return *operand.series;
  if (operand.is(Kind::Class)) return series_of(body, iterate_module(body, operand));
  if (operand.is(Kind::Tuple) || (operand.is(Kind::List) && operand.has_items))
    return *of_items(*known_items(body, operand)).series;
  if (operand.is(Kind::Dict)) return series_of(body, call_container_method(body, operand, "keys", {}));
  if (operand.form == Form::Entity && operand.entity->kind == Entity::Kind::Enum) {
    const Entity members = {.kind = Entity::Kind::Data, .value = Tuple(operand.entity->value.items())};
    return series_of(body, load(body, *body.program.sources.keep(members)));
  }
  if (operand.form == Form::Unlisted) as_value(body, operand);
  if (!operand.is(Kind::List) && !operand.is(Kind::Tensor) && !operand.is(Kind::String)) {
    reject(fmt::format("{} can't be looped over", describe(operand)), {operand});
  }
  return {call_builtin(body, "len", {{operand}}), [&body, operand](const StagedValue& index) {
            return get_item(body, operand, {{Index::Kind::Item, {index}}});
          }};
}

std::optional<StagedValues> known_items(Body& body, const StagedValue& operand) {
  if (operand.has_items && !operand.is(Kind::Dict)) return operand.items;
  if (operand.is(Kind::Tuple)) {
    StagedValues items(operand.type.arguments.size());
    for (size_t i = 0; i < items.size(); ++i) items[i] = get_item(body, operand, {{Index::Kind::Item, {constant(i)}}});
    return items;
  }
  if (operand.is(Kind::Class)) return known_items(body, iterate_module(body, operand));
  if (operand.form != Form::Series || !operand.series->unrolled) return std::nullopt;
  StagedValues items(*operand.series->unrolled);
  for (size_t i = 0; i < items.size(); ++i) items[i] = operand.series->item(constant(i));
  return items;
}

StagedValues unpack(Body& body, const StagedValue& operand, size_t count) {
  if (std::optional<StagedValues> items = known_items(body, operand)) {
    if (items->size() != count) reject(fmt::format("{} values can't be unpacked into {}", items->size(), count));
    return *items;
  }
  const StagedValue list = operand.is(Kind::List) ? operand : to_list(body, operand);
  StagedValues items(count);
  for (StagedValue& item : items) item = {.type = list.type.arguments[0], .code = body.temporary()};
  body.emit(fmt::format("{}, = {}", spell(items), list.code));
  return items;
}

StagedValue to_list(Body& body, const StagedValue& operand) {
  if (operand.is(Kind::List)) return operand;
  if (const std::optional<StagedValues> items = known_items(body, operand)) return make_list(body, *items);
  const Series series = series_of(body, operand);
  return collect(body, [&](Visit add) { for_each(body, series, {}, add); });
}

Series range_series(Body& body, const StagedValue& start, const StagedValue& stop, const StagedValue& step) {
  if (start.code == "0" && step.code == "1")
    return {body.apply("prim::max", {stop, constant(0)}, kInt), [](const StagedValue& index) { return index; }};
  return {body.apply("aten::__range_length", {start, stop, step}, kInt),
          [&body, start, step](const StagedValue& index) {
            return body.apply("aten::__derive_index", {index, start, step}, kInt);
          }};
}

Series zip_series(Body& body, std::vector<Series> parts) {
  Series zipped{parts[0].length};
  for (const Series& part : parts) {
    if (part.length.code != zipped.length.code)
      zipped.length = body.apply("prim::min", {zipped.length, part.length}, kInt);
    if (part.unrolled) zipped.unrolled = std::min(*part.unrolled, zipped.unrolled.value_or(*part.unrolled));
  }
  if (zipped.unrolled && zipped.length.constant) {
    zipped.unrolled = zipped.length.constant->to_int();
  } else if (zipped.unrolled) {
    // How far the loop is unrolled can't wait for the lists' lengths.
    body.branch(
        {compare(body, "<", zipped.length, constant(*zipped.unrolled))},
        [&] {
          emit_raise(body, "RuntimeError",
                     constant("zip got a list that is shorter than the modules or the tuple beside it"));
        },
        [] {});
    zipped.length = constant(*zipped.unrolled);
  }
  zipped.item = [parts = std::move(parts)](const StagedValue& index) {
    StagedValues items(parts.size());
    for (size_t i = 0; i < items.size(); ++i) items[i] = parts[i].item(index);
    return tuple_of(std::move(items));
  };
  return zipped;
}

}  // namespace rush::scripting::staged
