// Tensors: types, options, printing, operators, borrowed memory and gradients.

#include <ATen/Parallel.h>
#include <c10/util/Exception.h>
#include <torch/csrc/api/include/torch/cuda.h>
#include <torch/csrc/autograd/generated/variable_factories.h>
#include <torch/torch.h>
#include <torch/utils.h>
#include <torch/version.h>

#include "show.h"

namespace {

using namespace torch::indexing;

void types_and_devices() {
  for (const torch::ScalarType type :
       {torch::kUInt8, torch::kInt8, torch::kInt16, torch::kInt32, torch::kInt64, torch::kFloat16, torch::kFloat32,
        torch::kFloat64, torch::kBool, torch::kBFloat16, at::kComplexFloat}) {
    const at::Tensor x = torch::ones({2}, torch::dtype(type));
    const caffe2::TypeMeta meta = x.dtype();
    std::cout << type << ", " << meta << ", " << x.toString() << ", " << x.element_size() << (meta == type) << '\n';
  }
  SHOW(c10::CppTypeToScalarType<double>::value);
  SHOW(torch::ScalarType(torch::CppTypeToScalarType<int64_t>()));
  for (const c10::DeviceType type : {torch::kCPU, torch::kCUDA, torch::kMPS, torch::kXPU, torch::kHIP})
    SHOW(torch::Device(type));
  SHOW(torch::Device("cuda:1") == torch::Device(torch::kCUDA, 1));
  SHOW(static_cast<int>(torch::empty({1}).device().index()));
  SHOW(torch::TensorOptions().dtype(torch::kInt).device(torch::kCUDA, 1).requires_grad(false));
  SHOW(torch::zeros({1}).options());
  SHOW_ERROR(torch::Device("gpu"));
  SHOW_ERROR(torch::zeros({1}, torch::kMPS));
  SHOW(torch::cuda::is_available() == (torch::cuda::device_count() > 0) &&
       at::hasCUDA() == torch::cuda::is_available());
  SHOW(torch::hasMPS() + torch::xpu::device_count());
  at::globalContext().setAllowTF32CuBLAS(true);
  at::globalContext().setAllowTF32CuDNN(false);
  SHOW(at::globalContext().allowTF32CuBLAS());
  at::init_num_threads();
  torch::set_num_threads(1);
  SHOW(at::get_num_threads());
  SHOW(TORCH_VERSION_MAJOR >= 2 && std::string(TORCH_VERSION).size() >= 5);
  torch::set_default_dtype(caffe2::TypeMeta::Make<double>());
  SHOW(torch::zeros({1}).dtype());
  SHOW((torch::arange(2) / 2).dtype());
  SHOW(torch::tensor({1.5F}).dtype());
  torch::set_default_dtype(caffe2::TypeMeta::Make<float>());
}

void printing() {
  for (const double scale : {1e-120, 1e-3, 0.5, 1.0, 30.0, 1e6, 1e12}) {
    for (const std::vector<int64_t>& sizes :
         std::vector<std::vector<int64_t>>{{}, {2}, {2, 2}, {2, 14}, {2, 1, 2, 2}, {1, 2, 12}})
      std::cout << waves(sizes, 1).to(torch::kDouble) * scale << '\n';
  }
  SHOW(torch::tensor({1e-3, 100.5}));
  SHOW(torch::arange(-50, 50).view({2, 50}));
  SHOW(torch::tensor({1.0, 0.0, -1.0, 12.0}) / torch::tensor({0.0, 1.0, 0.0, 1.0}));
  SHOW(torch::tensor(1234567));
  SHOW(torch::tensor({1234567, 1}));
  SHOW(torch::empty({0, 3}));
  SHOW(torch::Tensor());
  SHOW(torch::eye(2) > 0);
}

void factories() {
  SHOW(torch::tensor({{1, 2}, {3, 4}}));
  SHOW(torch::tensor({true, false}));
  SHOW(torch::tensor(2.5, torch::kFloat64));
  SHOW(torch::tensor({}));
  SHOW(torch::tensor(std::vector<double>{1, 2}));
  SHOW(torch::tensor(std::vector<int>{1, 2}));
  SHOW(torch::tensor(std::vector<uint8_t>{1, 2}));
  SHOW(torch::tensor(std::vector<float>{1, 2}, torch::kFloat32).reshape({1, 2}));
  SHOW(at::tensor(std::vector<int>{1, 2}));
  SHOW_ERROR(torch::tensor({{1, 2}, {3}}));
  SHOW(torch::full({2}, 7));
  SHOW(torch::zeros(2));
  SHOW(torch::arange(0, 1, 0.25));
  SHOW(torch::linspace(0, 1, 3, torch::kDouble));
  SHOW(torch::randint(5, {2}).dtype());
  SHOW(torch::randint(0, 5, {2}, torch::kCPU).dtype());
  SHOW(torch::randperm(3).dtype());
  SHOW(torch::randn({2, 3}, torch::requires_grad()).requires_grad());
  SHOW(torch::zeros_like(torch::ones({2}), torch::kInt));
  SHOW(torch::ones({2}, torch::kInt).new_full({1}, 3));
  SHOW(torch::empty({1, 2, 3, 4}, torch::MemoryFormat::ChannelsLast).strides());
  torch::manual_seed(1);
  const torch::Tensor first = torch::rand({3});
  torch::manual_seed(1);
  SHOW(torch::equal(first, torch::rand({3})));
}

void operators() {
  const torch::Tensor x = waves({2, 3}, 1);
  SHOW(x.sizes());
  SHOW(x.t().strides());
  SHOW(x.size(-1) + x.dim() + x.numel() + x.defined() + x.t().is_contiguous());
  SHOW((2 - x) * x / 3 + -x + 1 / (x + 2) + torch::pow(x, 2) + torch::pow(2, x));
  SHOW((torch::arange(4) % 3 == 0) | (2 < torch::arange(4)));
  SHOW(x.permute({1, 0}).contiguous().view({-1}).unsqueeze(0).expand({2, 6}).ravel().slice(0, 1, 9, 3));
  SHOW(torch::cat({x, x.clone().zero_()}, 1).select(0, 1).repeat_interleave(2).mean());
  SHOW(torch::stack({x, x}).sum({0, 2}, true).squeeze());
  SHOW(x.mm(x.transpose(0, 1)).inverse().cpu());
  SHOW(x.sum(0) + x.var(0) + x.std(0));
  SHOW(std::get<1>(x.max(1)));
  SHOW(std::get<0>(x.topk(2)));
  SHOW(x.argmax());
  SHOW(x.clamp(-0.5, 0.5).softmax(1).norm(2, 1));
  SHOW(torch::where(x > 0, x, 0).to(torch::kCPU, torch::kFloat64));
  SHOW(x.to(torch::kInt64).to(x.dtype()).to(x.device()).to(x.options()).scalar_type());
  SHOW(x.chunk(2, 1)[1]);
  SHOW(torch::einsum("ij,kj->ik", {x, x}));
  SHOW(torch::view_as_real(torch::fft::rfft(x[0])));
  SHOW(torch::conv1d(x.unsqueeze(0), waves({1, 2, 2}), {}, 1, 1));
  SHOW(torch::max_pool2d(waves({1, 4, 4}), 2));
  SHOW(torch::allclose(x, x + 1e-9));
  SHOW(x.sum().item<double>());
  SHOW(x[0][0].item());
  SHOW(torch::tensor(3).item().toInt());
  torch::Tensor out = torch::empty({0});
  SHOW(torch::add_out(out, x, x, 2));
  SHOW_ERROR(x.view({4}));
  SHOW_ERROR(x.size(2));
  SHOW_ERROR(x[2]);
  SHOW_ERROR(x.item<float>());
  SHOW_ERROR(torch::tensor(1e30).item<int>());
  SHOW_ERROR(x.data_ptr<double>());
  SHOW_ERROR(x.accessor<float, 1>());
  SHOW_ERROR(torch::Tensor().sum());
  SHOW_ERROR(torch::arange(2).div_(2));
}

void macros() {
  for (const torch::Tensor& x :
       {torch::ones({2}, torch::kDouble), torch::ones({2}, torch::kInt16), torch::ones({2}) > 0}) {
    SHOW_ERROR(
        AT_DISPATCH_ALL_TYPES(x.scalar_type(), "first", [&] { SHOW(x.data_ptr<scalar_t>()[0] + sizeof(scalar_t)); }));
    SHOW(x.type().toString());
  }
  const size_t count = std::unordered_set<torch::Device>{torch::kCPU, torch::kCPU}.size();
  CHECK(count == 1) << "is never said";
  TORCH_CHECK_LT(count, 2U);
  LOG(INFO) << "is not printed";
  try {
    torch::ones({2})[2];
  } catch (const c10::IndexError&) {
    SHOW(count);
  }
}

void indexing_and_assignment() {
  torch::Tensor x = torch::zeros({3, 4});
  x[0][1] = 5;
  x[1] = torch::arange(4);
  x[2] += x[1];
  x *= 2;
  torch::Tensor row = x[0];
  row = x[1];
  x.index_put_({Slice(1, None), -1}, 9);
  x.index_put_({x == 4}, torch::tensor(-4.0));
  x.slice(1, 0, 1) = 1;
  SHOW(x);
  SHOW(x.index({"...", Slice(None, None, 2), None}).sizes());
  SHOW(x.index({torch::tensor({2, 0}), Ellipsis, 1}));
  SHOW(x.index({true}).sizes());
  SHOW(x[torch::tensor(1)]);

  std::vector<std::thread> threads;
  threads.reserve(3);
  for (const int64_t i : c10::irange(x.size(0))) {
    threads.emplace_back([&x, i] {
      for (int round = 0; round < 200; ++round) x[i][round % 4] = static_cast<double>(i * round);
    });
  }
  for (std::thread& thread : threads) thread.join();
  SHOW(x);
}

void borrowed_memory() {
  std::array<double, 6> memory{1, 2, 3, 4, 5, 6};
  const auto options = torch::TensorOptions().dtype(torch::kFloat64);
  const torch::Tensor by_column = torch::from_blob(memory.data(), {2, 3}, {1, 2}, options.requires_grad(true));
  memory[1] = -2;
  SHOW(by_column);
  by_column.square().sum().backward();
  SHOW(by_column.grad());
  torch::Tensor plain = torch::from_blob(memory.data(), {6}, options);
  std::move(plain) = torch::arange(6);
  SHOW(memory[5]);
  SHOW(by_column.to(torch::kCPU).data_ptr() == memory.data());

  int deletions = 0;
  torch::Tensor view = torch::from_blob(memory.data(), {6}, [&](void*) { ++deletions; }, options).slice(0, 1);
  SHOW(deletions);
  view.reset();
  SHOW(deletions);

  const torch::Tensor x = torch::zeros({2, 2}).t();
  auto elements = x.accessor<float, 2>();
  elements[0][1] = 3;
  x.data_ptr<float>()[0] = 1;
  SHOW(x + elements.size(1));
}

struct Cube : torch::autograd::Function<Cube> {
  static torch::Tensor forward(torch::autograd::AutogradContext* context, const torch::Tensor& x, double scale) {
    context->save_for_backward({x});
    context->saved_data["scale"] = scale;
    return x.pow(3) * scale;
  }
  static torch::autograd::tensor_list backward(torch::autograd::AutogradContext* context,
                                               torch::autograd::tensor_list gradients) {
    return {gradients[0] * 3 * context->get_saved_variables()[0].square() * context->saved_data["scale"].toDouble(),
            {}};
  }
};

void gradients() {
  torch::Tensor x = waves({3}, 1).requires_grad_();
  const torch::Tensor y = Cube::apply(x, 2.0);
  y.retain_grad();
  x.register_hook([](const torch::Tensor& gradient) { return gradient * 10; });
  y.backward(torch::ones({3}), true);
  SHOW(x.grad() + y.grad());
  x.mutable_grad().zero_();
  SHOW(x.grad());
  x.mutable_grad() = torch::Tensor();
  SHOW(x.grad().defined());
  SHOW_ERROR(y.backward());
  SHOW_ERROR(x.add_(1));
  SHOW_ERROR(x.detach().sum().backward());
  SHOW_ERROR(torch::arange(2).set_requires_grad(true));

  const torch::Tensor z = waves({2}, 2).set_requires_grad(true);
  const torch::Tensor slope = torch::autograd::grad({z.sin().sum()}, {z}, {}, true, true)[0];
  SHOW(torch::autograd::grad({slope.sum()}, {z})[0]);
  z.data().mul_(2);
  SHOW(z.is_leaf() && z.requires_grad());
  {
    const torch::NoGradGuard no_grad;
    SHOW((z * 2).requires_grad() + torch::GradMode::is_enabled());
    const torch::AutoGradMode again(true);
    SHOW((z * 2).requires_grad());
  }
  const c10::InferenceMode inference;
  SHOW((z * 2).requires_grad() + 2 * c10::InferenceMode::is_enabled());
}

}  // namespace

int main() try {
  types_and_devices();
  printing();
  factories();
  operators();
  macros();
  indexing_and_assignment();
  borrowed_memory();
  gradients();
  TORCH_CHECK(false, "the end, at ", 1);
} catch (const std::exception& error) {
  std::cout << std::string(error.what()).substr(0, 13) << '\n';
}
