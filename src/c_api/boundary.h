// What every function of the C API does at the boundary: it checks its pointers and lets no exception through.
#pragma once

#include <vector>

#include "rushlight/c_api.h"
#include "rushlight/core/signature.h"

struct rush_value {
  rush::Value value;
};

namespace rush::c_api {

/// Throws what stands for the failure that made an argument null, whose message is kept.
[[noreturn]] void refuse_null();
/// Keeps the message of the exception that is being handled, for `rush_last_error`.
void record_failure() noexcept;

template <typename T>
T* given(T* pointer) {
  if (pointer == nullptr) refuse_null();
  return pointer;
}

const Value& held(const rush_value* value);
std::vector<Value> values_of(rush_value* const* items, size_t count);
/// `names` is null, or has a null for each positional argument.
Arguments arguments_of(rush_value* const* items, const char* const* names, size_t count);
rush_value* new_handle(Value value);

template <typename Result>
Result guarded(Result failure, const auto& work) noexcept {
  try {
    return work();
  } catch (...) {
    record_failure();
    return failure;
  }
}

// These give a new handle or null, a number or -1, and 0 or -1.
rush_value* make(const auto& work) noexcept {
  return guarded<rush_value*>(nullptr, [&] { return new_handle(work()); });
}
int64_t number(const auto& work) noexcept { return guarded<int64_t>(-1, work); }
int status(const auto& work) noexcept {
  return guarded(-1, [&] { return work(), 0; });
}

}  // namespace rush::c_api
