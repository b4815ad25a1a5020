#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/mutex.h"
#include "compiler/dataflow/dataflow.h"
#include "ops/dispatch/dispatch.h"

namespace rush::compiler {

/// Where the contents of one derived or packed constant are kept, once they have been computed.
class PoolEntry {
 public:
  explicit PoolEntry(bool drops_pages) : drops_pages(drops_pages) {}

  const bool drops_pages;
  Mutex mutex;
  std::shared_ptr<Storage> kept;     ///< For as long as the entry lives.
  std::weak_ptr<Storage> elsewhere;  ///< For as long as someone else holds them.
  uint64_t id = 0;
};

/// The constants that the plans and streams of one model share. Equal calls on equal contents find one entry, which
/// lives for as long as some plan refers to it. Any thread may use the pool.
class ConstantPool {
 public:
  /// With `drops_pages`, the mapped pages of a weight are let go once something has been made from it.
  explicit ConstantPool(bool drops_pages = true) : drops_pages_(drops_pages) {}

  /// Calls a primitive whose arguments are all constants. Each result has a storage of its own, and is a derived
  /// constant unless it is tiny. An update changes nothing, and gives the view of a changed copy of its target.
  Value derive(const ops::Operator& op, std::vector<Value> args);

  /// The entry under a key from `append_to_key`, which is new unless someone holds one.
  std::shared_ptr<PoolEntry> entry_for(const std::string& key);

 private:
  bool drops_pages_;
  Mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<PoolEntry>> entries_;
  size_t next_sweep_ = 0;
  uint64_t last_id_ = 0;
};

/// While it is the context's recorder, arithmetic on constants gives derived constants. That is how passes compute
/// with weights.
class Deriver final : public Recorder {
 public:
  /// `evaluated`, if not null, receives the constants whose elements are read meanwhile.
  explicit Deriver(ConstantPool& pool, std::vector<Value>* evaluated = nullptr) : pool_(pool), evaluated_(evaluated) {}

  Value record(const ops::Operator& op, ops::Args args) override {
    return pool_.derive(op, {args.begin(), args.end()});
  }
  void before_taping(const Tensor& x, Taping use) override;
  void before_evaluating(const Tensor& constant) override {
    if (evaluated_ != nullptr) evaluated_->emplace_back(constant);
  }

 private:
  ConstantPool& pool_;
  std::vector<Value>* evaluated_;
};

/// The constants of one plan, in the forms that its kernels read. The addresses hold for as long as this lives.
class PlanConstants {
 public:
  /// Makes a packed form from the constant's elements, on the host or on a device.
  using Pack = FunctionRef<std::shared_ptr<Storage>(const Tensor& elements)>;

  explicit PlanConstants(ConstantPool& pool) : pool_(pool) {}

  /// The first element of a constant, on the host.
  const void* address_of(const Tensor& x);
  /// The start of what `pack` makes of a constant. It runs only if no other plan holds that `format` of it.
  const std::byte* packed(const Tensor& x, std::string_view format, Pack pack);

  /// The bytes that no other plan held already.
  int64_t bytes_added() const { return bytes_added_; }

 private:
  ConstantPool& pool_;
  std::vector<std::shared_ptr<const void>> held_;  // Entries of the pool, and storages.
  std::string key_;                                // Kept for its memory.
  int64_t bytes_added_ = 0;
};

}  // namespace rush::compiler
