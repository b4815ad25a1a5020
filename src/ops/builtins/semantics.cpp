#include "ops/builtins/semantics.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/watchdog.h"
#include "core/format.h"
#include "ops/dispatch/dispatch.h"

namespace rush::ops {
namespace {

/// A list can be made to hold itself, and following it would overflow the stack.
int deeper(int depth) {
  constexpr int kDeepest = 200;
  check(depth < kDeepest, "containers are nested more than {} deep", kDeepest);
  check_stack();
  return depth + 1;
}

/// A list may hold one long string any number of times.
void pay_for_comparing(const Value& value) {
  if (value.is_string()) checkpoint(std::ssize(value.string()));
}

bool is_same(const Value& a, const Value& b, int depth) {
  pay_for_comparing(a);
  if (a.is_tensor() && b.is_tensor()) return is_true(call("aten::eq", a, b));
  if (a.kind() != b.kind() || !a.is_sequence()) return equal(a, b);
  return std::ranges::equal(a.items(), b.items(),
                            [&](const Value& x, const Value& y) { return is_same(x, y, deeper(depth)); });
}

std::string float_text(double x) {
  const bool whole = x == std::trunc(x) && x >= -0x1p63 && x < 0x1p63;
  return whole ? fmt::format("{}.", static_cast<int64_t>(x)) : fmt::format("{:.17g}", x);
}

std::string script_text(const Value& value, int depth) {
  const auto nested = [&](const Value& item) { return script_text(item, deeper(depth)); };
  switch (value.kind()) {
    case Value::Kind::Float:
      return float_text(value.to_float());
    case Value::Kind::Complex: {
      const std::complex<double> z = value.to_complex();
      return float_text(z.real()) + (z.imag() >= 0 ? "+" : "-") + float_text(std::abs(z.imag())) + "j";
    }
    case Value::Kind::Tuple:
      return "(" + join(value.items(), nested) + (value.items().size() == 1 ? ",)" : ")");
    case Value::Kind::List:
      return "[" + join(value.items(), nested) + "]";
    case Value::Kind::Dict: {
      const auto entry_text = [&](const Dict::Entry& entry) {
        return nested(entry.first) + ": " + nested(entry.second);
      };
      return "{" + join(value.dict().entries(), entry_text) + "}";
    }
    default:
      return to_string(value);
  }
}

}  // namespace

bool is_true(const Value& value) {
  if (value.is_tensor()) return call<bool>("aten::is_nonzero", value);
  return value.is_string() ? !value.string().empty() : value.to_complex() != 0.0;
}

bool is_same(const Value& a, const Value& b) { return is_same(a, b, 0); }

bool is_less(const Value& a, const Value& b) {
  pay_for_comparing(a);
  if (a.is_int() && b.is_int()) return a.to_int() < b.to_int();
  if (a.is_number() && b.is_number()) return a.to_float() < b.to_float();
  if (a.is_string() && b.is_string()) return a.string() < b.string();
  if (a.is_tensor() && b.is_tensor()) return is_true(call("aten::lt", a, b));
  if (!a.is_sequence() || !b.is_sequence()) fail<UnsupportedError>("{} and {} have no order", describe(a), describe(b));
  check_stack();
  const auto [x, y] =
      std::ranges::mismatch(a.items(), b.items(), [](const Value& p, const Value& q) { return is_same(p, q); });
  return y != b.items().end() && (x == a.items().end() || is_less(*x, *y));
}

std::string script_text(const Value& value) { return script_text(value, 0); }

int64_t position_in(int64_t size, int64_t index) {
  check(index >= -size && index < size, "index {} is out of range for a length of {}", index, size);
  return index < 0 ? index + size : index;
}

int64_t range_length(int64_t start, int64_t stop, int64_t step) {
  check(step != 0, "the step must not be zero");
  if (step > 0 ? start >= stop : start <= stop) return 0;
  // The distance between two int64s fits only an unsigned one.
  const uint64_t distance = static_cast<uint64_t>(std::max(start, stop)) - std::min(start, stop);
  const uint64_t stride = step > 0 ? step : 0 - static_cast<uint64_t>(step);
  return std::min<uint64_t>((distance - 1) / stride + 1, INT64_MAX);
}

Slice::Slice(int64_t size, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) : stride(step) {
  const int64_t lowest = step < 0 ? -1 : 0;
  const int64_t highest = lowest + size;
  // Archives write an omitted bound as the greatest int, whichever way the slice runs.
  const auto place = [&](std::optional<int64_t> bound, int64_t omitted) {
    return !bound || *bound == INT64_MAX ? omitted : std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest);
  };
  first = place(start, step < 0 ? highest : lowest);
  count = range_length(first, place(end, step < 0 ? lowest : highest), step);
}

}  // namespace rush::ops
