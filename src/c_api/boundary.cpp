#include "c_api/boundary.h"

#include <cstdio>

namespace rush::c_api {
namespace {

thread_local char last_error[4096];

struct NullArgument {};

}  // namespace

void refuse_null() { throw NullArgument(); }

void record_failure() noexcept {
  try {
    throw;
  } catch (const std::exception& error) {
    std::snprintf(last_error, sizeof(last_error), "%s", error.what());
  } catch (...) {
    if (last_error[0] == '\0') std::snprintf(last_error, sizeof(last_error), "an argument is NULL");
  }
}

const Value& held(const rush_value* value) { return given(value)->value; }

std::vector<Value> values_of(rush_value* const* items, size_t count) {
  std::vector<Value> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = held(given(items)[i]);
  return values;
}

Arguments arguments_of(rush_value* const* items, const char* const* names, size_t count) {
  Arguments arguments;
  for (size_t i = 0; i < count; ++i) {
    const Value& value = held(given(items)[i]);
    const bool is_named = names != nullptr && names[i] != nullptr;
    is_named ? arguments.add(kw(names[i], value)) : arguments.add(value);
  }
  return arguments;
}

rush_value* new_handle(Value value) { return new rush_value{std::move(value)}; }

}  // namespace rush::c_api

const char* rush_last_error() { return rush::c_api::last_error; }
void rush_free(rush_value* value) { delete value; }
