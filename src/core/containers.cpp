#include <algorithm>
#include <unordered_map>

#include "base/budget.h"
#include "base/check.h"
#include "base/memory.h"
#include "base/try_push_back.h"
#include "base/watchdog.h"
#include "core/disposal.h"
#include "core/format.h"
#include "rushlight/core/value.h"

namespace rush {
namespace {

struct KeyHash {
  size_t operator()(const Value& key) const {
    if (key.is_string()) return std::hash<std::string>()(key.string());
    if (key.is_device()) return std::hash<std::string>()(key.device().name);
    if (key.is_number()) return std::hash<double>()(key.to_complex().real());
    if (key.is_list() || key.is_dict()) fail("{} can't be a key of a dict", describe(key));
    if (!key.is_tuple()) return std::hash<const void*>()(key.identity());
    check_stack();
    size_t hash = 0;
    for (const Value& item : key.items()) hash = hash * 31 + (*this)(item);
    return hash;
  }
};

/// The items of a tuple or a list, which count against the model's memory.
struct ChargedItems {
  explicit ChargedItems(std::vector<Value> values) : items(std::move(values)) { update_charge(); }
  ChargedItems(const ChargedItems&) = delete;
  ChargedItems& operator=(const ChargedItems&) = delete;
  ~ChargedItems() { dispose(items); }

  void update_charge() { charge.resize(sizeof(ChargedItems) + items.capacity() * sizeof(Value)); }

  std::vector<Value> items;
  Charge charge;
};

struct KeyEqual {
  bool operator()(const Value& a, const Value& b) const { return equal(a, b); }
};

}  // namespace

struct Tuple::Impl : ChargedItems {
  Impl(std::vector<Value> values, std::shared_ptr<const TupleNames> names)
      : ChargedItems(std::move(values)), names(std::move(names)) {}

  std::shared_ptr<const TupleNames> names;
};

Tuple::Tuple(std::vector<Value> items, std::shared_ptr<const TupleNames> names) {
  if (names && names->fields.size() != items.size()) {
    fail("{} has the fields {}, but got {} values", unqualified(names->type), join(names->fields), items.size());
  }
  impl_ = make_recycled<Impl>(std::move(items), std::move(names));
}

Tuple::Tuple(std::initializer_list<Value> items) : Tuple(std::vector<Value>(items)) {}
const std::vector<Value>& Tuple::items() const { return impl_->items; }
const std::shared_ptr<const TupleNames>& Tuple::names() const { return impl_->names; }

struct List::Impl : ChargedItems {
  using ChargedItems::ChargedItems;

  uint64_t version = 0;
  std::shared_ptr<const Type> declared_type;
};

List::List() : List(std::vector<Value>()) {}
List::List(std::vector<Value> items) : impl_(make_recycled<Impl>(std::move(items))) {}
List::List(std::initializer_list<Value> items) : List(std::vector<Value>(items)) {}
const std::vector<Value>& List::items() const { return impl_->items; }
const uint64_t& List::version() const { return impl_->version; }

std::vector<Value>& List::edit() const {
  impl_->update_charge();
  ++impl_->version;
  return impl_->items;
}

struct Dict::Impl {
  std::vector<Entry> entries;
  std::unordered_map<Value, size_t, KeyHash, KeyEqual> positions;
  uint64_t version = 0;
  std::shared_ptr<const Type> declared_type;
  Charge charge;

  ~Impl() {
    std::vector<Value> nested;
    for (auto& [key, value] : entries) {
      if (value.identity() != nullptr && !value.is_tensor()) try_push_back(nested, std::move(value));
    }
    dispose(nested);
  }
};

std::shared_ptr<const Type> Value::declared_type() const {
  return is_list() ? list().impl_->declared_type : is_dict() ? dict().impl_->declared_type : nullptr;
}

const Value& Value::declare(std::shared_ptr<const Type> type) const {
  if (is_list() || is_dict()) (is_list() ? list().impl_->declared_type : dict().impl_->declared_type) = std::move(type);
  return *this;
}

Dict::Dict() : impl_(std::make_shared<Impl>()) {}

Dict::Dict(std::vector<Entry> entries) : Dict() {
  for (auto& [key, value] : entries) set(std::move(key), std::move(value));
  impl_->version = 0;
}

Dict::Dict(std::initializer_list<Entry> entries) : Dict(std::vector<Entry>(entries)) {}
const std::vector<Dict::Entry>& Dict::entries() const { return impl_->entries; }

const uint64_t& Dict::version() const { return impl_->version; }

const Value* Dict::find(const Value& key) const {
  const auto found = impl_->positions.find(key);
  return found == impl_->positions.end() ? nullptr : &impl_->entries[found->second].second;
}

const Value& Dict::at(const Value& key) const {
  if (const Value* value = find(key)) return *value;
  constexpr size_t kMostListed = 20;
  const std::span<const Entry> listed(entries().data(), std::min(entries().size(), kMostListed));
  fail("the dict has no key {}. Its keys are [{}{}]", repr(key),
       join(listed, [](const Entry& entry) { return repr(entry.first); }),
       entries().size() > kMostListed ? ", ..." : "");
}

void Dict::set(Value key, Value value) const {
  impl_->charge.resize((impl_->entries.size() + 1) * 2 * sizeof(Entry));  // Its index takes about as much again.
  const auto [found, added] = impl_->positions.try_emplace(key, impl_->entries.size());
  if (added) {
    impl_->entries.emplace_back(std::move(key), std::move(value));
  } else {
    impl_->entries[found->second].second = std::move(value);
  }
  ++impl_->version;
}

bool Dict::erase(const Value& key) const {
  const auto found = impl_->positions.find(key);
  if (found == impl_->positions.end()) return false;
  const size_t gap = found->second;
  impl_->positions.erase(found);
  impl_->entries.erase(impl_->entries.begin() + gap);
  if (gap < impl_->entries.size()) {
    for (auto& [other, position] : impl_->positions) position -= position > gap ? 1 : 0;
  }
  ++impl_->version;
  return true;
}

void Dict::clear() const {
  impl_->entries.clear();
  impl_->positions.clear();
  ++impl_->version;
}

}  // namespace rush
