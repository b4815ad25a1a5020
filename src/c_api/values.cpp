// The C API's scalars, strings and containers.

#include "base/check.h"
#include "c_api/boundary.h"
#include "rushlight/module/module.h"

using namespace rush;
using namespace rush::c_api;

namespace {

static_assert(RUSH_TENSOR == static_cast<int>(Value::Kind::Tensor) &&
              RUSH_OBJECT == static_cast<int>(Value::Kind::Object));

const Dict::Entry& entry_at(const rush_value* dict, int64_t position) {
  const auto& entries = held(dict).dict().entries();
  check(position >= 0 && position < std::ssize(entries), "the position {} is out of range for {} entries", position,
        entries.size());
  return entries[position];
}

}  // namespace

rush_value* rush_share(const rush_value* value) {
  return make([&] { return held(value); });
}

rush_value* rush_repr(const rush_value* value) {
  return make([&] {
    const nn::Module* module = nn::as_module(held(value));
    return module != nullptr ? to_string(*module) : repr(held(value));
  });
}

rush_value* rush_none() {
  return make([] { return Value(); });
}

rush_value* rush_bool(int flag) {
  return make([&] { return flag != 0; });
}

rush_value* rush_int(int64_t number) {
  return make([&] { return number; });
}

rush_value* rush_float(double number) {
  return make([&] { return number; });
}

rush_value* rush_string(const char* text) {
  return make([&] { return given(text); });
}

rush_value* rush_bytes(const void* data, size_t size) {
  return make([&] { return size == 0 ? std::string() : std::string(static_cast<const char*>(given(data)), size); });
}

rush_value* rush_tuple(rush_value* const* items, size_t count) {
  return make([&] { return Tuple(values_of(items, count)); });
}

rush_value* rush_list(rush_value* const* items, size_t count) {
  return make([&] { return List(values_of(items, count)); });
}

rush_value* rush_dict(const char* const* keys, rush_value* const* items, size_t count) {
  return make([&] {
    Dict dict;
    for (size_t i = 0; i < count; ++i) dict.set(given(given(keys)[i]), held(given(items)[i]));
    return dict;
  });
}

int rush_kind_of(const rush_value* value) {
  return number([&] { return static_cast<int>(held(value).kind()); });
}

int rush_to_int(const rush_value* value, int64_t* number) {
  return status([&] { *given(number) = held(value).to_int(); });
}

int rush_to_float(const rush_value* value, double* number) {
  return status([&] { *given(number) = held(value).to_float(); });
}

const char* rush_to_string(const rush_value* value) {
  return guarded<const char*>(nullptr, [&] { return held(value).string().c_str(); });
}

int64_t rush_length(const rush_value* container) {
  return number([&] {
    const Value& value = held(container);
    if (value.is_string()) return value.string().size();
    return value.is_dict() ? value.dict().entries().size() : value.items().size();
  });
}

rush_value* rush_item(const rush_value* container, int64_t position) {
  return make([&] {
    return held(container).is_dict() ? entry_at(container, position).second : Value(held(container)[position]);
  });
}

rush_value* rush_key(const rush_value* dict, int64_t position) {
  return make([&] { return entry_at(dict, position).first; });
}

rush_value* rush_get(const rush_value* value, const char* name) {
  return make([&] {
    return held(value).is_object() ? held(value).object()->attr(given(name)) : Value(held(value)[given(name)]);
  });
}
