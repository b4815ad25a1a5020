#include "tensordict/saving.h"

#include "base/budget.h"
#include "base/check.h"
#include "core/format.h"
#include "formats/elements.h"
#include "tensordict/changes.h"

namespace rush::tensordict {
namespace {

constexpr std::string_view kLink = "$link";
// Each level is a few of JSON's.
constexpr size_t kDeepestSaved = Limits().nesting - 8;

}  // namespace

std::optional<Value> Trail::enter(const std::string& key, const TensorDict& dict, bool is_member) {
  check<UnsupportedError>(path_.size() < kDeepestSaved, "it is nested more than {} deep", kDeepestSaved);
  if (is_member) entered_.emplace_back();
  if (const auto known = entered_.back().find(dict.node()); known != entered_.back().end()) return known->second.second;
  path_.emplace_back(key);
  starts_scope_.push_back(is_member);
  if (dict.node()->component != nullptr) {
    entered_.back().try_emplace(dict.node(), dict, Dict{{kLink, List(std::vector(path_.begin() + 1, path_.end()))}});
  }
  return std::nullopt;
}

void Trail::leave() {
  if (starts_scope_.back()) entered_.pop_back();
  starts_scope_.pop_back();
  path_.pop_back();
}

NestedKey Trail::path_to(const std::string& key) const {
  NestedKey path;
  for (const Value& part : std::span(path_).subspan(1)) path.parts.push_back(part.string());
  path.parts.push_back(key);
  return path;
}

TensorDict Restorer::make(const Value& batch_size) { return made_[path_] = TensorDict(io::to_dims(batch_size)); }

void Restorer::enter(const std::string& key) {
  check<FileError>(path_.size() < kDeepestSaved, "it is nested more than {} deep", kDeepestSaved);
  path_.push_back(key);
}

void Restorer::add(const TensorDict& dict, const std::string& key, Item item) const try {
  Changes changes;
  changes.bind(dict, key, std::move(item));
  changes.commit();
} catch (const Error& error) {
  fail<FileError>("the entry '{}{}{}': {}", join(path_, std::identity(), "/"), path_.empty() ? "" : "/", key,
                  error.what());
}

Item Restorer::plain(const Value& value, const Dims& batch) const {
  const Value* link = value.is_dict() && value.dict().entries().size() == 1 ? value.dict().find(kLink) : nullptr;
  if (link == nullptr) return Item::uniform(value, batch);
  std::vector<std::string> path;
  for (const Value& part : link->items()) path.push_back(part.string());
  const auto target = made_.find(path);
  check<FileError>(target != made_.end(), "a link leads to {}, which is no dict", repr(*link));
  return Item(target->second);
}

TensorDict as_saved(const TensorDict& dict) {
  const Lazy* lazy = dict.node()->lazy.get();
  return lazy != nullptr && lazy->indices ? dict.clone(/*recurse=*/false) : dict;
}

Value names_label(const std::vector<std::string>& names) {
  std::vector<Value> labels;
  labels.reserve(names.size());
  for (const std::string& name : names) labels.push_back(name.empty() ? Value() : name);
  return labels;
}

void restore_names(const TensorDict& dict, const Value* label) {
  if (label == nullptr || label->is_none()) return;
  std::vector<std::string> names;
  for (const Value& name : label->is_list() ? std::span(label->items()) : std::span(label, 1))
    names.push_back(name.is_none() ? "" : name.string());
  check<FileError>(names.size() == (dict.node()->lazy ? 1 : dict.batch_dims()), "the names {} don't fit", repr(*label));
  if (names != std::vector<std::string>(names.size())) dict.node()->own_traits().names = std::move(names);
}

std::string dtype_label(DType dtype) {
  check<UnsupportedError>(!is_quantized(dtype), "a quantized tensor can't be stored so");
  return fmt::format("torch.{}", dtype);
}

DType labelled_dtype(const Value& label) {
  const std::optional<DType> dtype = dtype_named(unqualified(label.string()));
  check<UnsupportedError>(dtype && !is_quantized(*dtype), "the dtype {} is unsupported", label.string());
  return *dtype;
}

}  // namespace rush::tensordict
