#include "formats/json.h"

#include <utf8.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>  // Slow to compile, so only this file includes it.
#include <vector>

#include "base/budget.h"
#include "base/check.h"
#include "core/format.h"

namespace rush::io {
namespace {

/// Builds a Value from the parser's events.
class ValueBuilder {
 public:
  explicit ValueBuilder(std::string_view what) : what_(what) {}

  const Value& result() const { return result_; }

  bool null() { return add({}); }
  bool boolean(bool flag) { return add(flag); }
  bool number_integer(int64_t number) { return add(number); }
  bool number_unsigned(uint64_t number) {
    return number <= std::numeric_limits<int64_t>::max() ? add(number) : add(static_cast<double>(number));
  }
  bool number_float(double number, const std::string& /*text*/) { return add(number); }
  bool string(const std::string& text) { return add(text); }
  bool binary(const nlohmann::json::binary_t& bytes) { return add(std::string(bytes.begin(), bytes.end())); }
  bool key(const std::string& name) {
    key_ = name;
    return true;
  }
  bool start_object(size_t /*size*/) { return open(Dict()); }
  bool start_array(size_t /*size*/) { return open(List()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& /*error*/) const {
    fail<FileError>("{} is damaged: it stops being JSON at byte {}", what_, position);
  }

 private:
  bool add(Value value) {
    check_limit(&Limits::values, ++count_, "its JSON has too many values");
    if (open_.empty()) {
      result_ = std::move(value);
    } else if (open_.back().is_list()) {
      open_.back().list().edit().push_back(std::move(value));
    } else {
      open_.back().dict().set(std::move(key_), std::move(value));
    }
    return true;
  }
  bool open(const Value& container) {
    check_limit(&Limits::nesting, open_.size() + 1, "its JSON is nested too deeply");
    add(container);
    open_.push_back(container);
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view what_;
  std::vector<Value> open_;
  int64_t count_ = 0;
  Value key_;
  Value result_;
};

using Json = nlohmann::ordered_json;

const std::string& json_text(const Value& value) {
  const std::string& text = value.string();
  if (!utf8::is_valid(text)) fail<UnsupportedError>("JSON can't hold {}, which isn't UTF-8", describe(value));
  return text;
}

Json json_of(const Value& value, int depth) {
  check_limit<UnsupportedError>(&Limits::nesting, depth + 1, "it is nested too deeply");
  if (value.is_none()) return nullptr;
  if (value.is_bool()) return value.to_bool();
  if (value.is_int()) return value.to_int();
  if (value.is_float() && std::isfinite(value.to_float())) return value.to_float();
  if (value.is_string()) return json_text(value);
  if (value.is_sequence()) {
    Json::array_t items;
    items.reserve(value.items().size());
    for (const Value& item : value.items()) items.push_back(json_of(item, depth + 1));
    return items;
  }
  if (!value.is_dict()) fail<UnsupportedError>("JSON can't hold {}", describe(value));
  // A dict's keys differ already, so they are appended. Inserting one would search all those before it.
  Json::object_t members;
  members.reserve(value.dict().entries().size());
  for (const auto& [key, item] : value.dict().entries()) members.emplace_back(json_text(key), json_of(item, depth + 1));
  return members;
}

}  // namespace

Value parse_json(std::string_view text, std::string_view what) {
  ValueBuilder builder(what);
  nlohmann::json::sax_parse(text.begin(), text.end(), &builder);
  return builder.result();
}

std::string to_json(const Value& value) { return json_of(value, 0).dump(); }

}  // namespace rush::io
