#include "frontend/exported/schema.h"

#include <limits>
#include <span>
#include <utility>

#include "base/check.h"

namespace rush::archive::exported {
namespace {

constexpr int kNone = -1;

// For each of the schema's numbers, the one that PyTorch's operators use.
constexpr int kDTypes[] = {kNone, 0, 1, 2, 3, 4, 5, 6, 7, kNone, 9, 10, 11, 15};
constexpr int kLayouts[] = {kNone, 1, 2, 4, 5, 6, 3, 0};
constexpr int kMemoryFormats[] = {kNone, 0, 2, 3, 1};

int64_t renumber(const Value& json, std::span<const int> numbers, std::string_view what) {
  const int64_t number = json.to_int();
  check<UnsupportedError>(number >= 0 && number < std::ssize(numbers) && numbers[number] != kNone,
                          "the {} that torch.export numbers {} is unsupported", what, number);
  return numbers[number];
}

/// JSON has no numbers for these three, so they are written as strings.
double to_float(const Value& json) {
  using Limits = std::numeric_limits<double>;
  if (equal(json, "Infinity")) return Limits::infinity();
  if (equal(json, "-Infinity")) return -Limits::infinity();
  return equal(json, "NaN") ? Limits::quiet_NaN() : json.to_float();
}

Device to_device(const Value& json) {
  const Value* index = optional_field(json, "index");
  return {index == nullptr ? json["type"].string() : fmt::format("{}:{}", json["type"].string(), index->to_int())};
}

/// These cases hold another union: of a name and a literal, or of a tensor and None.
bool is_wrapper(std::string_view tag) {
  return tag == "as_sym_int" || tag == "as_sym_float" || tag == "as_sym_bool" || tag == "as_optional_tensor";
}

/// The tag of each list's items.
constexpr std::pair<std::string_view, std::string_view> kLists[] = {
    {"as_ints", "as_int"},
    {"as_tensors", "as_tensor"},
    {"as_floats", "as_float"},
    {"as_bools", "as_bool"},
    {"as_strings", "as_string"},
    {"as_sym_ints", "as_sym_int"},
    {"as_sym_floats", "as_sym_float"},
    {"as_sym_bools", "as_sym_bool"},
    {"as_optional_tensors", "as_optional_tensor"},
    {"as_nested_tensors", "as_tensors"},
    {"as_int_lists", "as_ints"},
    {"as_float_lists", "as_floats"},
};

}  // namespace

Tagged untag(const Value& json) {
  const std::vector<Dict::Entry>& entries = json.dict().entries();
  check<FileError>(entries.size() == 1, "a union in the program has {} cases set", entries.size());
  return {entries[0].first.string(), entries[0].second};
}

const Value* optional_field(const Value& json, std::string_view name) {
  const Value* field = json.dict().find(name);
  return field != nullptr && field->is_none() ? nullptr : field;
}

DType to_dtype(const Value& json) { return dtype_from_code(renumber(json, kDTypes, "dtype")); }

const std::string* value_name(const Value& argument) {
  const auto [tag, content] = untag(argument);
  if (is_wrapper(tag)) return value_name(content);
  if (tag == "as_name") return &content.string();
  return tag == "as_tensor" || tag == "as_custom_obj" ? &content["name"].string() : nullptr;
}

std::optional<Value> literal_value(const Value& argument) {
  const auto [tag, content] = untag(argument);
  if (is_wrapper(tag)) return literal_value(content);
  if (tag == "as_none") return Value();
  if (tag == "as_int") return content.to_int();
  if (tag == "as_bool") return content.to_bool();
  if (tag == "as_float") return to_float(content);
  if (tag == "as_string" || tag == "as_operator") return content.string();
  if (tag == "as_complex") return std::complex(to_float(content["real"]), to_float(content["imag"]));
  if (tag == "as_scalar_type") return to_dtype(content);
  if (tag == "as_layout") return renumber(content, kLayouts, "layout");
  if (tag == "as_memory_format") return renumber(content, kMemoryFormats, "memory format");
  if (tag == "as_device") return to_device(content);
  return std::nullopt;
}

std::optional<std::vector<Value>> list_items(const Value& argument) {
  const auto [tag, content] = untag(argument);
  // Not in PyTorch's schema, whose lists can't mix kinds as those in a graph of torch.compile do.
  if (tag == "as_list") return content.items();
  for (const auto& [list_tag, item_tag] : kLists) {
    if (list_tag != tag) continue;
    std::vector<Value> items;
    for (const Value& item : content.items()) items.emplace_back(Dict({Dict::Entry(item_tag, item)}));
    return items;
  }
  return std::nullopt;
}

}  // namespace rush::archive::exported
