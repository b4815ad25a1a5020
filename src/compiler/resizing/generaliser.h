#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>

#include "compiler/resizing/pattern.h"
#include "ops/dispatch/operator.h"

namespace rush::compiler {

/// Makes patterns of pairs of values, which logicians call anti-unification. It throws `Mismatch` if two values differ
/// in more than numbers. The values must outlive it.
class Generaliser {
 public:
  explicit Generaliser(PatternTable& table) : table_(table) {}

  Pattern generalise(const Value& earlier, const Value& later);
  std::vector<Pattern> generalise_each(ops::Args earlier, ops::Args later);
  /// Gives the place in the table.
  int64_t generalise(const std::shared_ptr<Storage>& earlier, const std::shared_ptr<Storage>& later);

 private:
  Term term_for(int64_t earlier, int64_t later, bool is_float = false);
  int64_t add_tensor(const Tensor& earlier, const Tensor& later);
  int64_t add_storage(const Storage& earlier, const std::shared_ptr<Storage>& later);
  void pair_up(const void* earlier, const void* later);

  PatternTable& table_;
  std::map<std::tuple<int64_t, int64_t, bool>, int64_t> variables_;
  std::map<std::pair<const void*, const void*>, int64_t> places_;  // Of tensors and storages.
  std::map<std::pair<std::string_view, std::string_view>, int64_t> literals_;
  std::unordered_map<const void*, const void*> partners_;
};

/// Builds a string that is the same for two runs of patterns if they differ only in which buffers and weights they
/// view.
class PatternKey {
 public:
  /// With `minds_contents`, constants must be the same too.
  PatternKey(const PatternTable& table, bool minds_contents) : table_(table), minds_contents_(minds_contents) {}

  void add(const Pattern& pattern);
  void add(const std::vector<Pattern>& patterns);
  template <typename T>
    requires std::has_unique_object_representations_v<T>
  void add(const T& plain) {
    text.append(reinterpret_cast<const char*>(&plain), sizeof(T));
  }

  std::string text;

 private:
  bool add_if_new(std::unordered_map<int64_t, size_t>& seen, int64_t place);
  void add_tensor(int64_t place);

  const PatternTable& table_;
  bool minds_contents_;
  std::unordered_map<int64_t, size_t> tensors_;
  std::unordered_map<int64_t, size_t> storages_;
};

}  // namespace rush::compiler
