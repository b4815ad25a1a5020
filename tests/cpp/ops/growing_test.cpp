#include "ops/aten/tensor/growing.h"

#include <gtest/gtest.h>

#include <set>
#include <thread>

#include "core/storage.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/functions.h"

namespace rush::ops {
namespace {

Tensor with_token(const Tensor& cache, int64_t value) { return cat({cache, zeros({2, 3, 1, 8}) + value}, 2); }

Tensor grown_cache() { return with_token(with_token(zeros({2, 3, 16, 8}), 1), 2); }

TEST(Growing, ACacheSeldomMoves) {
  std::set<std::shared_ptr<Storage>> places;
  Tensor cache = grown_cache();
  for (int i = 0; i < 1000; ++i) places.insert(where_it_lies(cache = with_token(cache, i)).storage());
  EXPECT_LE(places.size(), 11);
  EXPECT_TRUE(cache.is_contiguous());
  EXPECT_EQ(cache.to_vector<float>().back(), 999);
}

TEST(Growing, RepeatedHeadsAreNotCopied) {
  const Tensor cache = grown_cache();
  const Tensor repeated = reshape(expand(unsqueeze(cache, 2), {2, 3, 4, 18, 8}), {2, 12, 18, 8});
  const Tensor heads = distinct_heads(transpose(repeated, 2, 3));
  ASSERT_TRUE(heads.defined());
  EXPECT_EQ(heads.sizes(), (Dims{2, 3, 8, 18}));
  EXPECT_EQ(heads.storage(), where_it_lies(cache).storage());
}

TEST(Growing, ThreadsExtendAndReadTheSameCache) {
  for (int round = 0; round < 20; ++round) {
    const Tensor cache = grown_cache();
    const auto extend = [&](int64_t value) {
      EXPECT_EQ(with_token(cache, value).to_vector<float>().back(), value);
      EXPECT_EQ(cache.to_vector<float>().back(), 2);
    };
    std::thread other(extend, 3);
    extend(4);
    other.join();
  }
}

}  // namespace
}  // namespace rush::ops
