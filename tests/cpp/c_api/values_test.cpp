#include <thread>

#include "c_api/fixture.h"

namespace {

TEST_F(CApi, ContainersHoldScalars) {
  const char* keys[] = {"k"};
  rush_value* items[] = {keep(rush_int(7)), keep(rush_none())};
  rush_value* list = keep(rush_list(items, 2));
  double number = 0;
  EXPECT_EQ(rush_to_float(keep(rush_item(keep(rush_get(keep(rush_dict(keys, &list, 1)), "k")), 0)), &number), 0);
  EXPECT_EQ(number, 7);
  EXPECT_EQ(rush_item(list, 2), nullptr);
}

TEST_F(CApi, ASharedHandleOutlivesTheFirst) {
  rush_value* first = rush_dict(nullptr, nullptr, 0);
  rush_value* second = keep(rush_share(first));
  EXPECT_EQ(rush_set(first, "k", keep(rush_float(0.5))), 0);
  rush_free(first);
  EXPECT_EQ(repr(second), "{'k': 0.5}");
}

TEST_F(CApi, AChainKeepsItsFirstError) {
  EXPECT_EQ(rush_length(rush_call(rush_load("absent.pt", 1), nullptr, nullptr, nullptr, 0)), -1);
  EXPECT_THAT(rush_last_error(), HasSubstr("absent.pt"));
}

TEST_F(CApi, ANullArgumentFailsAndKeepsTheMessage) {
  rush_value* model = policy();
  rush_value* x = tensor({1}, {});
  rush_value* null = nullptr;
  const char* name = "name";
  const char* no_name = nullptr;
  float element = 0;
  const std::string first = error_of(rush_load("absent.pt", 1));
  const std::string errors[] = {
      error_of(rush_share(null)),
      error_of(rush_repr(null)),
      error_of(rush_bytes(nullptr, 1)),
      error_of(rush_call_operator(nullptr, &x, nullptr, 1)),
      error_of(rush_call_operator("aten::neg", nullptr, nullptr, 1)),
      error_of(rush_call_operator("aten::neg", &null, nullptr, 1)),
      error_of(rush_method_names(null)),
      error_of(rush_attribute_names(null)),
      error_of(rush_signature(null, nullptr)),
      error_of(rush_parameters(null)),
      error_of(rush_buffers(null)),
      error_of(rush_train(null, 1)),
      error_of(rush_clone(null)),
      error_of(rush_stream(null)),
      error_of(rush_snapshot(null)),
      error_of(rush_restore(null, x)),
      error_of(rush_restore(model, null)),
      error_of(rush_extra_files(null)),
      error_of(rush_save(null, "absent/model.pt", nullptr, nullptr, 0)),
      error_of(rush_save(model, nullptr, nullptr, nullptr, 0)),
      error_of(rush_save(model, "absent/model.pt", &name, &null, 1)),
      error_of(rush_save(model, "absent/model.pt", &name, nullptr, 1)),
      error_of(rush_set(null, name, x)),
      error_of(rush_set(model, no_name, x)),
      error_of(rush_set(model, name, null)),
      error_of(rush_tensor_borrow(&element, RUSH_FLOAT32, nullptr, nullptr, 1, nullptr, nullptr)),
      error_of(rush_tensor_borrow_const(&element, RUSH_FLOAT32, nullptr, nullptr, 1, nullptr, nullptr)),
      error_of(rush_tensor_data(null)),
      error_of(rush_tensor_mutable_data(null)),
      error_of(rush_requires_grad(null)),
      error_of(rush_set_requires_grad(null, 1)),
      error_of(rush_grad(null)),
      error_of(rush_zero_grad(null)),
      error_of(rush_backward(nullptr, nullptr, 1, 0)),
      error_of(rush_backward(&null, nullptr, 1, 0)),
      error_of(rush_backward(&x, &null, 1, 0)),
      error_of(rush_gradients(&null, nullptr, 1, &x, 1, 0)),
      error_of(rush_gradients(&x, nullptr, 1, &null, 1, 0)),
  };
  EXPECT_THAT(errors, testing::Each(first));
}

TEST_F(CApi, EachThreadHasItsOwnMessage) {
  EXPECT_THAT(error_of(rush_load("absent.pt", 1)), HasSubstr("absent.pt"));
  std::thread([] { EXPECT_EQ(error_of(rush_stream(nullptr)), "an argument is NULL"); }).join();
  EXPECT_THAT(rush_last_error(), HasSubstr("absent.pt"));
}

}  // namespace
