#include "rushlight/c_api.h"

#include <gmock/gmock.h>

#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

namespace {

class CApi : public testing::Test {
 protected:
  rush_value* keep(rush_value* value) { return owned_.emplace_back(value, rush_free).get(); }

 private:
  std::vector<std::unique_ptr<rush_value, decltype(&rush_free)>> owned_;
};

TEST_F(CApi, CallsByNameAndReadsADict) {
  const std::vector<float> pixels(2 * 32 * 32);
  const int64_t sizes[] = {2, 1, 32, 32};
  const char* names[] = {"image"};
  rush_value* image = keep(rush_tensor(pixels.data(), RUSH_FLOAT32, sizes, 4));
  rush_value* result = keep(rush_call(keep(rush_load("examples/shapes.pt", 1)), "forward", &image, names, 1));
  ASSERT_EQ(rush_kind_of(result), RUSH_DICT) << rush_last_error();
  EXPECT_STREQ(rush_to_string(keep(rush_key(result, rush_length(result) - 1))), "boxes");
  rush_value* boxes = keep(rush_get(result, "boxes"));
  EXPECT_EQ(rush_tensor_size(boxes, -1), 4);
  double elements[8];
  EXPECT_EQ(rush_tensor_read(boxes, RUSH_FLOAT64, elements, 8), 8);
  EXPECT_EQ(rush_tensor_read(boxes, RUSH_FLOAT64, elements, 7), -1);
}

TEST_F(CApi, KeepsAModelWithinItsLimits) {
  const std::vector<float> pixels(200 * 32 * 32);
  const int64_t sizes[] = {200, 1, 32, 32};
  rush_value* images = keep(rush_tensor(pixels.data(), RUSH_FLOAT32, sizes, 4));
  const auto call = [&](double timeout, int64_t max_memory) {
    rush_value* model = keep(rush_load_limited("examples/shapes.pt", 1, timeout, max_memory));
    return keep(rush_call(model, nullptr, &images, nullptr, 1)) != nullptr ? "fine" : rush_last_error();
  };
  EXPECT_STREQ(call(0, 1 << 30), "fine");
  EXPECT_THAT(call(0, 1 << 18), testing::HasSubstr("max_memory"));
  EXPECT_THAT(call(1e-9, 0), testing::HasSubstr("timeout"));
}

TEST_F(CApi, LoadsFromBytesAndFromAStream) {
  std::ifstream file("examples/shapes.pt", std::ios::binary);
  const std::string contents(std::istreambuf_iterator<char>(file), {});
  const auto count_names = [&](rush_value* model) { return rush_length(keep(rush_get(keep(model), "names"))); };
  EXPECT_EQ(count_names(rush_load_bytes(contents.data(), contents.size(), 1, 0, 0)), 3);
  EXPECT_EQ(rush_load_bytes(contents.data(), contents.size() / 2, 1, 0, 0), nullptr);
  EXPECT_THAT(rush_last_error(), testing::StartsWith("<bytes>: "));

  const auto trickle = [](void* stream, void* buffer, size_t capacity) -> int64_t {
    auto& rest = *static_cast<std::string_view*>(stream);
    const size_t count = rest.copy(static_cast<char*>(buffer), std::min<size_t>(capacity, 1000));
    rest.remove_prefix(count);
    return count;
  };
  std::string_view rest = contents;
  EXPECT_EQ(count_names(rush_load_stream(trickle, &rest, 1, 0, 0)), 3);
  EXPECT_EQ(rush_load_stream([](void*, void*, size_t) { return int64_t{-1}; }, nullptr, 1, 0, 0), nullptr);
  EXPECT_STREQ(rush_last_error(), "<stream>: reading it failed after 0 bytes");
}

TEST_F(CApi, ContainersHoldScalars) {
  const char* keys[] = {"k"};
  rush_value* items[] = {keep(rush_int(7)), keep(rush_none())};
  rush_value* list = keep(rush_list(items, 2));
  double number = 0;
  EXPECT_EQ(rush_to_float(keep(rush_item(keep(rush_get(keep(rush_dict(keys, &list, 1)), "k")), 0)), &number), 0);
  EXPECT_EQ(number, 7);
  EXPECT_EQ(rush_item(list, 2), nullptr);
}

TEST_F(CApi, AChainKeepsItsFirstError) {
  EXPECT_EQ(rush_length(rush_call(rush_load("absent.pt", 1), nullptr, nullptr, nullptr, 0)), -1);
  EXPECT_THAT(rush_last_error(), testing::HasSubstr("absent.pt"));
}

}  // namespace
