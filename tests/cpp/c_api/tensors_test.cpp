#include "c_api/fixture.h"

namespace {

void count_release(void* count) { ++*static_cast<int*>(count); }

TEST_F(CApi, CallsOperatorsByName) {
  rush_value* arguments[] = {tensor({1, 2}, {2}), tensor({3, 4}, {2}), keep(rush_int(10))};
  const char* names[] = {nullptr, nullptr, "alpha"};
  EXPECT_THAT(elements_of(keep(rush_call_operator("aten::add", arguments, names, 3))), ElementsAre(31, 42));
  EXPECT_EQ(rush_kind_of(op("aten::max", {arguments[0], keep(rush_int(0))})), RUSH_TUPLE);
  EXPECT_THAT(error_of(op("aten::absent", {})), HasSubstr("aten::absent"));
  EXPECT_THAT(error_of(op("aten::mm", {arguments[0], arguments[1]})), HasSubstr("mm"));
}

TEST_F(CApi, BorrowsStridedMemoryBothWays) {
  float columns[] = {1, 4, 2, 5, 3, 6};
  const int64_t sizes[] = {2, 3};
  const int64_t strides[] = {1, 2};
  rush_value* x = keep(rush_tensor_borrow(columns, RUSH_FLOAT32, sizes, strides, 2, nullptr, nullptr));
  EXPECT_EQ(rush_tensor_data(x), columns);
  EXPECT_EQ(rush_tensor_stride(x, 1), 2);
  columns[5] = 7;
  EXPECT_THAT(elements_of(x), ElementsAre(1, 2, 3, 4, 5, 7));
  op("aten::neg_", {x});
  EXPECT_THAT(columns, ElementsAre(-1, -4, -2, -5, -3, -7));
}

TEST_F(CApi, ConstMemoryRefusesWrites) {
  const float elements[] = {1, 2};
  const int64_t size = 2;
  rush_value* x = keep(rush_tensor_borrow_const(elements, RUSH_FLOAT32, &size, nullptr, 1, nullptr, nullptr));
  EXPECT_THAT(elements_of(op("aten::neg", {x})), ElementsAre(-1, -2));
  EXPECT_THAT(error_of(op("aten::neg_", {x})), HasSubstr("read-only"));
  EXPECT_THAT(error_of(rush_tensor_mutable_data(x)), HasSubstr("read-only"));
}

TEST_F(CApi, ReleasesBorrowedMemoryAfterItsLastView) {
  float elements[4] = {};
  const int64_t sizes[] = {2, 2};
  int releases = 0;
  rush_value* x = rush_tensor_borrow(elements, RUSH_FLOAT32, sizes, nullptr, 2, count_release, &releases);
  rush_value* view = rush_call_operator("aten::t", &x, nullptr, 1);
  rush_free(x);
  EXPECT_EQ(releases, 0);
  rush_free(view);
  EXPECT_EQ(releases, 1);
}

TEST_F(CApi, AModelDoesNotHoldOnToABorrowedArgument) {
  rush_value* model = policy();
  float observation[47] = {};
  const int64_t sizes[] = {1, 47};
  int releases = 0;
  for (int calls = 1; calls <= 3; ++calls) {
    rush_value* x = rush_tensor_borrow(observation, RUSH_FLOAT32, sizes, nullptr, 2, count_release, &releases);
    EXPECT_NE(keep(rush_call(model, nullptr, &x, nullptr, 1)), nullptr);
    rush_free(x);
    EXPECT_EQ(releases, calls);
  }
}

TEST_F(CApi, AFailedBorrowReleasesNothing) {
  float elements[4] = {};
  int releases = 0;
  const auto borrow = [&](void* data, int64_t size, int64_t stride) {
    return error_of(rush_tensor_borrow(data, RUSH_FLOAT32, &size, &stride, 1, count_release, &releases));
  };
  EXPECT_THAT(borrow(nullptr, 2, 1), HasSubstr("null"));
  EXPECT_THAT(borrow(reinterpret_cast<char*>(elements) + 1, 2, 1), HasSubstr("aligned"));
  EXPECT_THAT(borrow(elements, -2, 1), HasSubstr("negative"));
  EXPECT_THAT(borrow(elements, 2, -1), HasSubstr("negative"));
  EXPECT_THAT(borrow(elements, 4, INT64_MAX), HasSubstr("overflows"));
  EXPECT_EQ(releases, 0);
}

TEST_F(CApi, AnEmptyTensorHasAnAddress) {
  const int64_t size = 0;
  rush_value* x = keep(rush_tensor_borrow(nullptr, RUSH_FLOAT32, &size, nullptr, 1, nullptr, nullptr));
  EXPECT_NE(rush_tensor_data(x), nullptr);
  EXPECT_NE(rush_tensor_mutable_data(x), nullptr);
}

TEST_F(CApi, ACompiledModelSeesAWriteToItsWeights) {
  rush_value* model = policy();
  for (int i = 0; i < 2; ++i) act(model);
  rush_value* weight = keep(rush_get(model, "actor.2.weight"));
  std::fill_n(static_cast<float*>(rush_tensor_mutable_data(weight)), 12 * 32, 0);
  EXPECT_EQ(elements_of(act(model)), elements_of(keep(rush_get(model, "actor.2.bias"))));
}

}  // namespace
