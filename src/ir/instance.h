#pragma once

#include <memory>
#include <vector>

#include "ir/class.h"
#include "rushlight/core/object.h"

namespace rush::ir {

/// An object of a Class, with one slot for each field. A slot starts as None.
class Instance final : public Object, public std::enable_shared_from_this<Instance> {
 public:
  explicit Instance(std::shared_ptr<const Class> cls);

  /// The instance that `value` holds. Throws if it holds anything else.
  static Instance& of(const Value& value);
  /// The same, but null if it holds anything else.
  static Instance* find(const Value& value);

  const std::shared_ptr<const Class>& cls() const { return cls_; }
  const std::string& class_name() const override { return cls_->name; }
  /// The fields, then the class constants.
  std::vector<std::string> attribute_names() const override;
  const Value& attr(std::string_view name) const override;

  /// The slot of a field. The error for an unknown name lists the attributes that there are.
  size_t slot_of(std::string_view name) const;
  const std::vector<Value>& slots() const { return slots_; }
  void set(size_t slot, Value value);

  /// Plans read a state slot afresh on each call. They take the others as fixed for as long as `version()` stands.
  bool is_state(size_t slot) const { return is_state_[slot]; }
  void mark_state(size_t slot);
  const uint64_t& version() const { return version_; }

 private:
  std::shared_ptr<const Class> cls_;
  std::vector<Value> slots_;
  std::vector<bool> is_state_;
  uint64_t version_ = 0;
};

}  // namespace rush::ir
