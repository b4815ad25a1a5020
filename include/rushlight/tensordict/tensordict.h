#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rushlight/core/value.h"
#include "rushlight/ops/indexing.h"

namespace rush {

namespace tensordict {
struct Node;
}

/// A key, or a path of them such as `{"next", "reward"}`.
struct NestedKey {
  NestedKey() = default;
  NestedKey(const char* key) : parts{key} {}
  NestedKey(std::string key) : parts{std::move(key)} {}
  NestedKey(std::initializer_list<std::string_view> keys) : parts(keys.begin(), keys.end()) {}

  friend auto operator<=>(const NestedKey&, const NestedKey&) = default;

  std::vector<std::string> parts;
};

/// As Python writes it: 'a', or ('a', 'b').
std::string to_string(const NestedKey& key);

/// A TensorDict has no entry under a key.
class MissingKeyError : public Error {
 public:
  using Error::Error;
};

/// An entry that is kept as it is, even if it is a number or a dict.
struct NonTensorData {
  Value data;
  /// How many levels of lists in `data` go along the batch. With none, it is one value for the whole batch.
  int64_t stacked_dims = 0;

  operator Value() const;
};

/// How `named_apply` calls its function, and what becomes of the results.
struct ApplyOptions {
  std::optional<Dims> batch_size;
  bool in_place = false;
  /// Makes one call, with an empty key, for tensors that lie under several keys.
  bool once_per_tensor = false;
  /// Gives it the tensors that the members of a lazy stack hold, even where they could be stacked.
  bool by_member = false;
};

/// Nested dicts of tensors that share their leading dimensions, the *batch size*. Names and behaviour are those of
/// Python's tensordict. It may contain itself: results then have the same loops, and nothing leaks.
///
/// It is a handle: a copy is the same dict. An entry is a tensor, a TensorDict or any other value, and an operation
/// that throws has changed nothing. Threads may read one at once, but none while another changes it.
class TensorDict {
 public:
  using Keys = std::vector<NestedKey>;
  /// Gets the tensor under one path in each operand. An undefined result leaves that entry out.
  using Function = std::function<Tensor(std::span<const Tensor>)>;
  /// Also gets the path, and the batch size of the dict at its end. What another operand lacks is undefined.
  using NamedFunction = std::function<Tensor(const NestedKey&, const Dims&, std::span<const Tensor>)>;

  explicit TensorDict(const Dims& batch_size = {});
  /// Nested dicts become TensorDicts, and numbers tensors. No tensor is copied.
  TensorDict(const Dict& source, const Dims& batch_size);
  /// The TensorDict that a value holds, or one made of the dict that it holds, with no batch dimensions.
  static std::optional<TensorDict> held_by(const Value& value);
  /// As a value it can be an entry, or the argument of a model that takes a dict.
  operator Value() const;

  TensorDict(const TensorDict& other);
  TensorDict(TensorDict&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  TensorDict& operator=(TensorDict other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~TensorDict();

  /// The same for all handles of one dict, as Python's `id` is.
  const void* identity() const { return node_; }
  /// Has -1 where the members of a lazy stack differ.
  const Dims& batch_size() const;
  int64_t batch_dims() const { return batch_size().size(); }
  void set_batch_size(const Dims& batch_size) const;
  /// Gives each dict all the leading dimensions that its entries share, or at most so many.
  const TensorDict& auto_batch_size_(std::optional<int64_t> batch_dims = std::nullopt) const;
  /// One for each batch dimension, empty where it has none. They follow their dimensions through operations.
  std::vector<std::string> names() const;
  void set_names(const std::vector<std::string>& names) const;
  /// Where each tensor is put when it is set. Empty if they stay where they are.
  std::string device() const;
  /// Moves the tensors of this dict and those below it, unless the name is empty.
  void set_device(const std::string& device) const;
  /// The Python class that stands for it, such as a tensorclass. Results and folders keep it.
  std::string class_name() const;
  void set_class_name(const std::string& name) const;

  // Keys.

  bool contains(const NestedKey& key) const;
  /// These throw a MissingKeyError, and the last two also for an entry of another kind.
  Value get(const NestedKey& key) const;
  Tensor tensor(const NestedKey& key) const { return get(key).tensor(); }
  TensorDict child(const NestedKey& key) const;
  /// The entry, if it was set as a NonTensorData.
  std::optional<NonTensorData> non_tensor_data(const NestedKey& key) const;
  /// Binds the key, and makes the dicts on the way to it.
  const TensorDict& set(const NestedKey& key, const Value& value) const;
  /// Copies into the tensor that is there.
  const TensorDict& set_(const NestedKey& key, const Value& value) const;
  Value pop(const NestedKey& key) const;
  const TensorDict& del_(const NestedKey& key) const;
  const TensorDict& rename_key_(const NestedKey& from, const NestedKey& to) const;
  /// Sets each entry of a TensorDict or a dict, and merges nested ones. With `in_place`, tensors that exist are
  /// written.
  const TensorDict& update(const Value& source, bool in_place = false) const;
  /// Writes in place. Each key must exist.
  const TensorDict& update_(const Value& source) const;
  /// Takes the entries, batch size and names of another. The dicts below it that both have stay the same dicts.
  const TensorDict& assign(const TensorDict& source) const;

  /// Each dict of a cycle is entered once, and the edge that closes it is listed. Leaves are the tensors.
  Keys keys(bool include_nested = false, bool leaves_only = false) const;
  std::vector<std::pair<NestedKey, Value>> items(bool include_nested = false, bool leaves_only = false) const;
  std::vector<Value> values(bool include_nested = false, bool leaves_only = false) const;
  TensorDict select(const Keys& keys, bool strict = true) const;
  TensorDict exclude(const Keys& keys) const;
  TensorDict filter_non_tensor_data() const;
  /// Whether there is nothing but dicts in it.
  bool is_empty() const;
  /// Removes the dicts below it that are empty in that sense.
  const TensorDict& filter_empty_() const;
  TensorDict flatten_keys(std::string_view separator = ".") const;
  TensorDict unflatten_keys(std::string_view separator = ".") const;
  /// Plain dicts over the same tensors. Those count references, so clear one that contains itself when done with it.
  Dict to_dict() const;

  bool has_cycle() const { return find_cycle().has_value(); }
  /// A path whose last key leads back to a dict that it has passed through.
  std::optional<NestedKey> find_cycle() const;

  // The batch dimensions. Results are views wherever a tensor's would be.

  TensorDict index(const Indices& given) const;
  TensorDict operator[](int64_t position) const { return index({position}); }
  /// `td[indices] = value`, for a TensorDict, a dict or a number. A new key starts as zeros elsewhere.
  void index_put_(const Indices& indices, const Value& value) const;
  /// A lazy `index`, which writes through to this dict whatever the indices are.
  TensorDict sub_view(const Indices& indices) const;

  TensorDict expand(const Dims& sizes) const;
  TensorDict reshape(const Dims& sizes) const;
  TensorDict view(const Dims& sizes) const;
  TensorDict permute(const Dims& dims) const;
  TensorDict squeeze(std::optional<int64_t> dim = std::nullopt) const;
  TensorDict unsqueeze(int64_t dim) const;
  std::vector<TensorDict> split(int64_t size, int64_t dim = 0) const;
  std::vector<TensorDict> split_with_sizes(const Dims& sizes, int64_t dim = 0) const;
  std::vector<TensorDict> chunk(int64_t chunks, int64_t dim = 0) const;
  std::vector<TensorDict> unbind(int64_t dim = 0) const;
  TensorDict gather(int64_t dim, const Tensor& index) const;
  TensorDict masked_select(const Tensor& mask) const;
  const TensorDict& masked_fill_(const Tensor& mask, const Value& number) const;

  // Values. Entries that aren't tensors pass through unchanged.

  TensorDict apply(const Function& function, std::span<const TensorDict> others = {},
                   const std::optional<Dims>& batch_size = std::nullopt) const;
  /// Writes each distinct tensor once.
  const TensorDict& apply_(const Function& function, std::span<const TensorDict> others = {}) const;
  TensorDict named_apply(const NamedFunction& function, std::span<const TensorDict> others = {},
                         const ApplyOptions& options = {}) const;
  /// Applies an operator, such as "aten::add", with a TensorDict, a dict, a number, or a tensor over the batch.
  TensorDict combine(std::string_view name, const Value& other, bool reversed = false) const;
  const TensorDict& combine_(std::string_view name, const Value& other) const;

  /// Without `recurse`, the tensors are shared.
  TensorDict clone(bool recurse = true) const;
  /// An ordinary dict with copies of the tensors.
  TensorDict to_tensordict() const;
  TensorDict contiguous() const;
  bool is_contiguous() const;
  TensorDict to(DType dtype) const;
  const TensorDict& zero_() const;
  const TensorDict& fill_(const NestedKey& key, const Value& number) const;

  bool all() const;
  bool any() const;
  /// Applies a reduction, such as "aten::sum", to the whole of each tensor, or along one batch dimension.
  TensorDict reduce(std::string_view name, std::optional<int64_t> dim = std::nullopt, bool keepdim = false) const;
  /// The same for a function that reduces those batch dimensions, or with none, a whole tensor.
  TensorDict reduce_with(const Function& function, const std::optional<Dims>& dims, bool keepdim = false) const;
  TensorDict sum(std::optional<int64_t> dim = std::nullopt) const { return reduce("aten::sum", dim); }
  TensorDict mean(std::optional<int64_t> dim = std::nullopt) const { return reduce("aten::mean", dim); }

  /// No key of a locked dict, or of one below it, can be bound or removed. Its tensors can still be written.
  const TensorDict& lock_() const;
  const TensorDict& unlock_() const;
  bool is_locked() const;

  // Storage, in the layouts of Python's tensordict. What these give is locked.

  /// Writes a folder, which appears whole or not at all, and returns a dict that is mapped from it.
  TensorDict memmap(const std::string& folder) const;
  /// With no folder, the memory belongs to no file.
  const TensorDict& memmap_(const std::string& folder = {}) const;
  /// Writes to its tensors reach the files.
  static TensorDict load_memmap(const std::string& folder);
  /// A copy whose tensors lie in one block of memory or, given a path, in one file.
  TensorDict consolidate(const std::string& path = {}) const;
  static TensorDict from_consolidated(const std::string& path);
  /// Moves the tensors to memory that a forked process shares.
  const TensorDict& share_memory_() const;
  bool is_memmap() const;
  bool is_shared() const;
  bool is_consolidated() const;
  /// The folder that it is mapped from, or nothing.
  std::string saved_path() const;

  /// The dicts that a lazy stack is made of. Empty for any other.
  std::vector<TensorDict> tensordicts() const;
  std::optional<int64_t> stack_dim() const;
  /// Adds a member to a lazy stack that is no part of another dict.
  void insert(int64_t position, const TensorDict& member) const;

  /// For the library's own use. The handle may be null.
  explicit TensorDict(tensordict::Node* node);
  tensordict::Node* node() const { return node_; }

 private:
  friend struct tensordict::Node;
  tensordict::Node* node_;
};

TensorDict stack(const std::vector<TensorDict>& dicts, int64_t dim = 0);
TensorDict cat(const std::vector<TensorDict>& dicts, int64_t dim = 0);
/// A stack that copies nothing, and writes through to its members. They may differ in keys and shapes: it then lists
/// the keys that all have, and what is computed from it is a lazy stack too.
TensorDict lazy_stack(const std::vector<TensorDict>& dicts, int64_t dim = 0);
/// `amounts` has what goes before and after each batch dimension, from the first on.
TensorDict pad(const TensorDict& dict, const Dims& amounts, double value = 0);

/// How near `assert_close` wants two dicts. Tolerances that are left out are PyTorch's for the dtype.
struct Closeness {
  std::optional<double> rtol;
  std::optional<double> atol;
  bool equal_nan = true;
  bool same_cycles = true;  ///< Without it, values along every path are all that counts.
};
void assert_close(const TensorDict& actual, const TensorDict& expected, const Closeness& closeness = {});

std::string to_string(const TensorDict& dict);

inline TensorDict operator+(const TensorDict& a, const Value& b) { return a.combine("aten::add", b); }
inline TensorDict operator-(const TensorDict& a, const Value& b) { return a.combine("aten::sub", b); }
inline TensorDict operator*(const TensorDict& a, const Value& b) { return a.combine("aten::mul", b); }
inline TensorDict operator/(const TensorDict& a, const Value& b) { return a.combine("aten::div", b); }
inline TensorDict operator==(const TensorDict& a, const Value& b) { return a.combine("aten::eq", b); }
inline TensorDict operator!=(const TensorDict& a, const Value& b) { return a.combine("aten::ne", b); }
inline const TensorDict& operator+=(const TensorDict& a, const Value& b) { return a.combine_("aten::add", b); }
inline const TensorDict& operator-=(const TensorDict& a, const Value& b) { return a.combine_("aten::sub", b); }
inline const TensorDict& operator*=(const TensorDict& a, const Value& b) { return a.combine_("aten::mul", b); }
inline const TensorDict& operator/=(const TensorDict& a, const Value& b) { return a.combine_("aten::div", b); }

}  // namespace rush
