#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "distributed/process_group.h"
#include "rushlight/distributed/data_parallel.h"

namespace rush::distributed {

/// Keeps the replicas of a module alike: it averages their gradients in buckets during the backward pass, and spreads
/// the buffers of rank 0 after it. Every rank sends every bucket, in one order, whichever parameters its pass reached.
class Reducer {
 public:
  Reducer(nn::Ref<> module, const DataParallelOptions& options);

  /// Throws if `module` has come to train a parameter that this doesn't average.
  void check_parameters(const nn::Module& module);
  /// Sends the buckets that are left, and puts the averages in the place of the gradients.
  void finish();

  bool is_required = true;

 private:
  struct Entry {
    Tensor parameter;
    TensorType type;                               // As it was when the buckets were made.
    std::shared_ptr<autograd::Variable> variable;  // The one that the hook is on.
    std::shared_ptr<void> hook;
    size_t bucket = 0;
    Tensor values;  // Its part of the bucket.
    Tensor count;   // One more element there, which stays zero if no rank has a gradient.
    bool is_packed = false;
  };

  struct Bucket {
    std::vector<size_t> entries;
    Tensor values;
    size_t packed = 0;
  };

  void watch(size_t entry);
  void make_buckets(const std::vector<size_t>& order);
  void on_gradient(size_t entry);
  void pack(Entry& entry);
  void send_full_buckets();
  void unpack(const Entry& entry) const;
  void reset();
  void follow_order_of_arrival();
  void spread_changed_buffers();

  nn::Ref<> module_;
  DataParallelOptions options_;
  std::shared_ptr<const ProcessGroup> group_;
  int number_ = 0;  // Tells its buckets from those of another wrapped module.
  std::vector<Entry> entries_;
  std::unordered_map<const void*, size_t> entry_of_;
  std::vector<Bucket> buckets_;
  Tensor zero_ = Tensor::from<float>({0}, {});
  Tensor one_ = Tensor::from<float>({1}, {});

  std::weak_ptr<void> pass_;  // Expires with the backward pass, even one that fails.
  std::vector<Work> sent_;    // For the first buckets.
  std::vector<size_t> arrivals_;
  bool follows_arrivals_ = false;
  std::vector<uint64_t> buffer_contents_;  // What each held when the ranks last agreed.
};

}  // namespace rush::distributed
