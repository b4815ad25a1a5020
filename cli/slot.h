#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/core/type.h"

namespace rush::cli {

/// An argument, or a part of one, that the command line fills: whole, or part by part.
class Slot {
 public:
  /// `type` must outlive it.
  Slot(std::string path, const Type& type) : path_(std::move(path)), type_(&type) {}

  const std::string& path() const { return path_; }
  const Type& type() const { return *type_; }
  bool empty() const { return !whole_ && parts_.empty(); }
  /// Whether it is a dict, a tuple or a list.
  bool has_parts() const;

  /// The part at a dotted path of keys, positions and fields. It stays valid until the next is asked for.
  Slot& part(std::string_view path);
  /// Where a number is wanted, a tensor of one element gives its value, since that is how files hold numbers.
  void fill(const Value& value);
  void fill_from_literal(const std::string& text);

  /// Throws if a tuple or a list has a gap.
  Value value() const;

 private:
  Slot& part_under(Value key, std::string_view label, const Type& type);

  std::string path_;
  const Type* type_;
  std::optional<Value> whole_;
  std::vector<Value> keys_;  ///< One for each part: a dict's key, or a position.
  std::vector<Slot> parts_;
};

}  // namespace rush::cli
