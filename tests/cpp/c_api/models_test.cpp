#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iterator>

#include "c_api/fixture.h"

namespace {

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
  EXPECT_THAT(call(0, 1 << 18), HasSubstr("max_memory"));
  EXPECT_THAT(call(1e-9, 0), HasSubstr("timeout"));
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

TEST_F(CApi, StreamsKeepTheirOwnStateOverTheSameParameters) {
  rush_value* model = policy();
  rush_value* left = keep(rush_stream(model));
  rush_value* right = keep(rush_stream(model));
  const std::vector<float> first = elements_of(act(left));
  EXPECT_NE(elements_of(act(left)), first);
  EXPECT_EQ(elements_of(act(right)), first);

  const auto weight = [&](rush_value* owner) { return rush_tensor_data(keep(rush_get(owner, "actor.0.weight"))); };
  rush_value* clone = keep(rush_clone(model));
  EXPECT_EQ(weight(left), weight(model));
  EXPECT_NE(weight(clone), weight(model));
  EXPECT_EQ(elements_of(act(clone)), first);
}

TEST_F(CApi, RestoresASnapshot) {
  rush_value* model = policy();
  rush_value* start = keep(rush_snapshot(model));
  const std::vector<float> first = elements_of(act(model));
  EXPECT_EQ(rush_restore(model, start), 0);
  EXPECT_EQ(elements_of(act(model)), first);
  EXPECT_EQ(rush_set(start, "hidden", keep(rush_int(1))), 0);
  EXPECT_THAT(error_of(rush_restore(model, start)), HasSubstr("hidden"));
}

TEST_F(CApi, ListsWhatAModelHas) {
  rush_value* model = policy();
  EXPECT_EQ(repr(keep(rush_method_names(model))), "['forward', 'reset_memory']");
  EXPECT_THAT(repr(keep(rush_attribute_names(model))), testing::AllOf(HasSubstr("'hidden'"), HasSubstr("'actor'")));
  EXPECT_STREQ(rush_to_string(keep(rush_signature(model, nullptr))), "forward(observation: Tensor) -> Tensor");
  EXPECT_THAT(error_of(rush_signature(model, "absent")), HasSubstr("reset_memory"));
  EXPECT_EQ(rush_length(keep(rush_buffers(model))), 2);
  rush_value* parameters = keep(rush_parameters(model));
  EXPECT_EQ(rush_length(parameters), 8);
  EXPECT_EQ(rush_tensor_size(keep(rush_get(parameters, "actor.2.bias")), 0), 12);
  EXPECT_THAT(repr(model), HasSubstr("(memory): LSTM"));
}

TEST_F(CApi, SetsAttributesAndSubmodules) {
  rush_value* model = policy();
  EXPECT_EQ(rush_set(model, "actor.2.weight", tensor(std::vector<float>(12 * 32), {12, 32})), 0);
  EXPECT_EQ(rush_set(model, "actor.2.bias", tensor(std::vector<float>(12, 3), {12})), 0);
  EXPECT_THAT(elements_of(act(model)), testing::Each(3));

  rush_value* other = policy();
  EXPECT_EQ(rush_set(other, "actor", keep(rush_get(model, "actor"))), 0);
  EXPECT_THAT(elements_of(act(other)), testing::Each(3));

  rush_value* one = keep(rush_int(1));
  EXPECT_THAT(error_of(rush_set(model, "absent", one)), HasSubstr("absent"));
  EXPECT_THAT(error_of(rush_set(model, "hidden", one)), HasSubstr("the int 1"));
  EXPECT_EQ(error_of(rush_set(one, "hidden", one)), "expected a model, but got the int 1");
}

TEST_F(CApi, SwitchesBetweenTrainingAndEvaluation) {
  rush_value* model = policy();
  EXPECT_EQ(rush_train(model, 1), 0);
  EXPECT_EQ(repr(keep(rush_get(model, "actor.0.training"))), "True");
  EXPECT_EQ(rush_train(model, 0), 0);
  EXPECT_EQ(repr(keep(rush_get(model, "actor.0.training"))), "False");
}

TEST_F(CApi, SavesAndReadsExtraFiles) {
  const std::string path = testing::TempDir() + "c_api_" + std::to_string(getpid()) + ".pt";
  const std::string table("a\0\xff", 3);
  const char* names[] = {"table.bin", "notes"};
  rush_value* contents[] = {keep(rush_bytes(table.data(), table.size())), keep(rush_string("old"))};
  ASSERT_EQ(rush_save(policy(), path.c_str(), names, contents, 2), 0) << rush_last_error();
  contents[1] = keep(rush_bytes(nullptr, 0));
  ASSERT_EQ(rush_save(keep(rush_load(path.c_str(), 1)), path.c_str(), names + 1, contents + 1, 1), 0);
  rush_value* loaded = keep(rush_load(path.c_str(), 1));
  std::remove(path.c_str());

  rush_value* files = keep(rush_extra_files(loaded));
  ASSERT_EQ(rush_length(files), 2);
  rush_value* read = keep(rush_get(files, "table.bin"));
  EXPECT_EQ(std::string(rush_to_string(read), rush_length(read)), table);
  EXPECT_EQ(rush_length(keep(rush_get(files, "notes"))), 0);
  EXPECT_EQ(elements_of(act(loaded)), elements_of(act(policy())));

  EXPECT_THAT(error_of(rush_save(loaded, "absent/model.pt", nullptr, nullptr, 0)), HasSubstr("absent/model.pt"));
  EXPECT_THAT(error_of(rush_save(loaded, path.c_str(), names, &files, 1)), HasSubstr("a dict"));
}

}  // namespace
