// Backward plans, for the sanitizers. The Python tests hold their results to PyTorch's.
#include <gtest/gtest.h>

#include <thread>

#include "rushlight/rushlight.h"

namespace rush {
namespace {

constexpr const char* kEveryBackwardKernel = R"(
def forward(x, w, u):
  y = torch.conv2d(x, w, padding=1)
  rows = torch.layer_norm(y.flatten(2).transpose(1, 2)[:, :101], [17], u[0])
  heads = rows.unsqueeze(1)
  rows = torch.scaled_dot_product_attention(heads, heads, heads, is_causal=True)[:, 0, :5]
  h = torch.zeros([1, 5, 17])
  rows = torch.lstm(rows, [h, h], [u, u], False, 1, 0.0, True, False, False)[0]
  return torch.gru(rows, h, [u[:51], u[17:]], False, 1, 0.0, True, False, False)[0].sin().sum()
)";

std::vector<Tensor> examples() {
  std::vector<Tensor> tensors;
  for (const Dims& sizes : {Dims{2, 19, 18, 23}, Dims{17, 19, 3, 3}, Dims{68, 17}})
    tensors.push_back(call_operator("aten::randn", Arguments::of(sizes)).tensor() * 0.2);
  return tensors;
}

std::vector<Tensor> gradients_of(const ScriptModule& model, std::vector<Tensor> inputs) {
  for (Tensor& x : inputs) x = clone(x).requires_grad_();
  return autograd::grad({model(inputs[0], inputs[1], inputs[2]).tensor()}, inputs);
}

TEST(BackwardPlans, ServeSeveralThreadsAsTheInterpreterWould) {
  const std::vector<Tensor> inputs = examples();
  const std::vector<Tensor> expected = gradients_of(script(kEveryBackwardKernel, {}, {.compile = false}), inputs);
  const ScriptModule model = script(kEveryBackwardKernel, {}, {.threads = 2});
  const auto largest = [](const Tensor& x) {
    return call_operator("aten::max", Arguments::of(abs(x))).tensor().item<float>();
  };
  const auto train = [&] {
    for (int step = 0; step < 3; ++step) {
      const std::vector<Tensor> found = gradients_of(model, inputs);
      for (size_t i = 0; i < found.size(); ++i) EXPECT_LT(largest(found[i] - expected[i]), 1e-4 * largest(expected[i]));
    }
  };
  const std::jthread other(train);
  train();
}

TEST(BackwardPlans, CallEachHookBeforeEarlierLayersHaveTheirGradients) {
  const ScriptModule model = script("def forward(a, b):\n  return (a.sin().sum(0) @ b).tanh().sum()\n");
  const Tensor a = ones({2, 3}).requires_grad_();
  const Tensor b = ones({3, 4}).requires_grad_();
  std::string events;
  const auto first = autograd::on_gradient(a, [&] { events += 'a'; });
  const auto second = autograd::on_gradient(b, [&] {
    events += b.grad().defined() && !a.grad().defined() ? 'b' : '?';
    autograd::after_backward([&] { events += '.'; });
  });
  model(a, b).tensor().backward();
  EXPECT_EQ(events, "ba.");
}

TEST(BackwardPlans, LetAHookReplaceTheGradientOfAResult) {
  const ScriptModule model = script("def forward(a):\n  return a * a\n");
  const Tensor a = full({2}, 3.0, DType::Float32).requires_grad_();
  const Tensor b = model(a).tensor();
  const autograd::RemoveHook remove = autograd::register_hook(b, [](const Tensor& g) { return g * 10; });
  EXPECT_EQ(autograd::grad({sum(b)}, {a}, {.retain_graph = true})[0].to_vector<float>(), std::vector<float>({60, 60}));
  remove();
  EXPECT_EQ(autograd::grad({sum(b)}, {a})[0].to_vector<float>(), std::vector<float>({6, 6}));
}

TEST(CustomCalls, UseTheirOwnFormula) {
  const Tensor x = full({1}, 3.0, DType::Float32).requires_grad_();
  const auto backward = [](const std::vector<Tensor>& gradients, const std::vector<Tensor>& saved,
                           const std::vector<bool>& wanted) {
    EXPECT_EQ(wanted, std::vector({true, false}));
    return std::vector{gradients[0] * saved[0], Tensor()};
  };
  const Tensor y = autograd::record(
      {.name = "Twice", .inputs = {x, ones({1})}, .outputs = {x.detach() * 2}, .backward = backward, .saved = {x}})[0];
  copy_(autograd::data(x), 5);
  y.backward();
  autograd::set_data(x, zeros({1}));
  EXPECT_EQ(x.grad().item<float>(), 5);
  EXPECT_TRUE(x.requires_grad() && x.item<float>() == 0);
}

}  // namespace
}  // namespace rush
