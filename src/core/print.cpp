#include <fmt/format.h>

#include "base/watchdog.h"
#include "core/format.h"
#include "rushlight/core/object.h"
#include "rushlight/core/value.h"

namespace rush {
namespace {

/// Keeps a float from reading as an int.
std::string with_point(std::string digits) {
  if (digits.find_first_not_of("-0123456789") == std::string::npos) digits += ".0";
  return digits;
}

std::string show_complex(std::complex<double> z) { return fmt::format("({}{:+}j)", z.real(), z.imag()); }

std::string show_element(const Tensor& element) {
  if (element.dtype() == DType::Bool) return element.item<bool>() ? "True" : "False";
  if (is_integer(element.dtype())) return std::to_string(element.item<int64_t>());
  const auto z = element.item<std::complex<double>>();
  if (is_complex(element.dtype())) return fmt::format("{:.5g}{:+.5g}j", z.real(), z.imag());
  return with_point(fmt::format("{:.5g}", z.real()));
}

/// Nested brackets. An abridged dimension shows its first and last three entries.
std::string show_elements(const Tensor& x, bool abridge) {
  constexpr int64_t kEdge = 3;
  check_stack();
  if (x.dim() == 0) return show_element(x);
  std::vector<std::string> parts;
  for (int64_t i = 0; i < x.size(0); ++i) {
    if (abridge && i == kEdge && x.size(0) > 2 * kEdge) {
      parts.emplace_back("...");
      i = x.size(0) - kEdge;
    }
    const Tensor entry = x.view_at(x.sizes().slice(1), x.strides().slice(1), x.offset() + i * x.stride(0));
    parts.push_back(show_elements(entry, abridge));
  }
  return "[" + join(parts) + "]";
}

std::string show_tensor(const Tensor& x) {
  constexpr int64_t kMostShown = 64;
  if (const std::shared_ptr<const Quantization>& q = x.type().quantization) {
    const std::string how = q->axis ? fmt::format("a scale for each of dimension {}", *q->axis)
                                    : fmt::format("scale={:.5g}, zero_point={}", q->scales[0], q->zero_points[0]);
    return fmt::format("tensor({}, {}, {})", show_elements(x.dense_copy(DType::Float32), x.numel() > kMostShown),
                       x.type(), how);
  }
  // A symbolic tensor has no values to show, which `bytes` reports.
  const std::string elements = x.bytes() == nullptr || x.numel() == 0 ? "[]" : show_elements(x, x.numel() > kMostShown);
  return fmt::format("tensor({}, {})", elements, x.type());
}

std::string quote(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') {
      quoted += {'\\', c};
    } else if (c == '\n') {
      quoted += "\\n";
    } else if (static_cast<unsigned char>(c) < 0x20 || c == 0x7f) {
      quoted += fmt::format("\\x{:02x}", c);
    } else {
      quoted += c;
    }
  }
  return quoted + "'";
}

std::string show_tuple(const Tuple& tuple) {
  if (!tuple.names()) return "(" + join(tuple.items(), repr) + (tuple.items().size() == 1 ? ",)" : ")");
  size_t position = 0;
  const auto show_field = [&](const Value& item) { return tuple.names()->fields[position++] + "=" + repr(item); };
  return fmt::format("{}({})", unqualified(tuple.names()->type), join(tuple.items(), show_field));
}

}  // namespace

std::string to_string(const Value& value) {
  if (value.is_string()) return value.string();
  return value.is_device() ? value.device().name : repr(value);
}

std::string repr(const Value& value) {
  check_stack();
  switch (value.kind()) {
    case Value::Kind::None:
      return "None";
    case Value::Kind::Bool:
      return value.to_bool() ? "True" : "False";
    case Value::Kind::Int:
      return std::to_string(value.to_int());
    case Value::Kind::Float:
      return with_point(fmt::format("{}", value.to_float()));
    case Value::Kind::Complex:
      return show_complex(value.to_complex());
    case Value::Kind::String:
      return quote(value.string());
    case Value::Kind::Device:
      return "device(" + quote(value.device().name) + ")";
    case Value::Kind::Tensor:
      return show_tensor(value.tensor());
    case Value::Kind::Tuple:
      return show_tuple(value.tuple());
    case Value::Kind::List:
      return "[" + join(value.items(), repr) + "]";
    case Value::Kind::Dict: {
      const auto show_entry = [](const Dict::Entry& entry) { return repr(entry.first) + ": " + repr(entry.second); };
      return "{" + join(value.dict().entries(), show_entry) + "}";
    }
    case Value::Kind::Object:
      break;
  }
  return fmt::format("<{} object>", unqualified(value.object()->class_name()));
}

std::string describe(const Value& value) {
  constexpr size_t kLongestString = 60;
  switch (value.kind()) {
    case Value::Kind::Bool:
      return "the bool " + repr(value);
    case Value::Kind::Int:
      return "the int " + repr(value);
    case Value::Kind::Float:
      return "the float " + repr(value);
    case Value::Kind::String:
      return value.string().size() > kLongestString ? "a string" : "the string " + repr(value);
    case Value::Kind::Tensor:
      return fmt::format("{} {} tensor", name_of(value.tensor().dtype())[0] == 'i' ? "an" : "a", value.tensor().type());
    case Value::Kind::Tuple:
      return fmt::format("a tuple of {}", value.items().size());
    case Value::Kind::List:
      return fmt::format("a list of {}", value.items().size());
    case Value::Kind::Dict:
      return fmt::format("a dict of {}", value.dict().entries().size());
    default:
      return repr(value);
  }
}

}  // namespace rush
