// This program fails each allocation of a task in turn. LeakSanitizer looks for what the failures left behind.
#include <gtest/gtest.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "io/fixtures.h"
#include "rushlight/rushlight.h"

namespace {

/// How many allocations succeed before one fails. None fails while it is negative.
std::atomic<int64_t> allowed = -1;

bool must_fail() { return allowed >= 0 && allowed.fetch_sub(1) == 0; }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return must_fail() ? nullptr : std::malloc(size);
}
void* operator new(size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { operator delete(block); }

extern "C" int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  if (must_fail()) return ENOMEM;
  *memory = std::aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
  return *memory == nullptr ? ENOMEM : 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace rush {
namespace {

/// Runs tasks so that the first fails at its first allocation, the next at its second, and so on. That takes a minute,
/// so only `scripts/test --full` tries them all.
class Failures {
 public:
  /// False once a task has finished before its turn to fail.
  bool remain() const { return remain_; }

  /// Returns whether the task finished, as it may if it can do without the memory.
  bool run(const std::function<void()>& task) {
    bool finished = false;
    // A new thread has no recycled blocks, so it has to allocate each one.
    std::jthread([&] {
      allowed = turn_;
      try {
        task();
        finished = true;
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("out of memory")) << "at allocation " << turn_;
      } catch (const std::bad_alloc&) {
        finished = false;
      }
      remain_ = allowed.exchange(-1) < 0;
    }).join();
    EXPECT_TRUE(remain_ || (finished && turn_ > 0));
    turn_ += std::getenv("RUSHLIGHT_FULL_TESTS") != nullptr ? 1 : 13;
    return finished;
  }

 private:
  int64_t turn_ = 0;
  bool remain_ = true;
};

using Numbers = std::vector<std::vector<float>>;

/// A convolutional network, and a recurrent one that keeps state between calls.
struct Subject {
  const char* path;
  Dims input_sizes;
  const char* trained;  ///< The child whose weights train.

  ScriptModule load() const { return rush::load(path, {.threads = 1}); }
  Tensor input() const { return ones(input_sizes); }
};

Tensor main_output(const Value& result) {
  return result.is_tensor() ? result.tensor() : result.dict().at("scores").tensor();
}

class OutOfMemory : public testing::TestWithParam<Subject> {
 protected:
  /// What the model gives from its first state.
  std::vector<float> answer_of(const ScriptModule& model) const {
    model.restore(first_state);
    return main_output(model(input)).to_vector<float>();
  }

  const Tensor input = GetParam().input();
  const Dict first_state = GetParam().load().snapshot();
  const std::vector<float> answer = answer_of(GetParam().load());
  Failures failures;
};

TEST_P(OutOfMemory, WhileLoading) {
  while (failures.remain()) {
    std::optional<ScriptModule> model;
    if (failures.run([&] { model = GetParam().load(); })) {
      ASSERT_EQ(answer_of(*model), answer);
    }
  }
}

TEST_P(OutOfMemory, InTheFirstCall) {
  while (failures.remain()) {
    const ScriptModule model = GetParam().load();
    Value result;
    if (failures.run([&] { result = model(input); })) {
      ASSERT_THAT(main_output(result).to_vector<float>(), testing::Pointwise(testing::FloatNear(1e-5), answer));
    }
    ASSERT_THAT(answer_of(model), testing::Pointwise(testing::FloatNear(1e-5), answer));
  }
}

TEST_P(OutOfMemory, InATrainingStep) {
  const ScriptModule untrained = GetParam().load();
  const auto step = [&](const ScriptModule& model) {
    optim::SGD optimizer(model, {.lr = 0.1, .momentum = 0.9});
    optimizer.zero_grad();
    const Tensor y = main_output(model(input));
    sum(y * y).backward();
    optimizer.step();
  };
  const auto weights_after_a_step = [&](const ScriptModule& model) {
    model->load_state_dict(untrained->state_dict());
    model.restore(first_state);
    step(model);
    Numbers weights;
    for (const Tensor& weight : model->parameters()) weights.push_back(weight.to_vector<float>());
    return weights;
  };
  const ScriptModule model = GetParam().load();
  model[GetParam().trained]->requires_grad_();
  const Numbers trained = weights_after_a_step(model);
  while (failures.remain()) {
    model.restore(first_state);
    failures.run([&] { step(model); });
    ASSERT_EQ(weights_after_a_step(model), trained);
  }
}

TEST_P(OutOfMemory, WhileSaving) {
  const fixtures::TemporaryFolder folder;
  const ScriptModule model = GetParam().load();
  const std::string path = folder / "model.pt";
  model->save(path);
  const std::string whole = fixtures::contents_of(path);
  while (failures.remain()) {
    folder.write("model.pt", "the old file");
    const bool saved = failures.run([&] { model->save(path); });
    const std::string left = fixtures::contents_of(path);
    ASSERT_TRUE(left == whole || (!saved && left == "the old file"));
    ASSERT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder.path())), 1);
  }
  EXPECT_EQ(answer_of(model), answer);
}

INSTANTIATE_TEST_SUITE_P(Examples, OutOfMemory,
                         testing::Values(Subject{"examples/shapes.pt", {1, 1, 32, 32}, "features"},
                                         Subject{"examples/policy.pt", {1, 47}, "actor"}),
                         [](const auto& info) { return std::filesystem::path(info.param.path).stem().string(); });

}  // namespace
}  // namespace rush
