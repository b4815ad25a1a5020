#include "backends/cuda/lowering/epilogues.h"

#include "backends/cuda/lowering/elementwise.h"
#include "backends/cuda/lowering/formulas.h"
#include "core/format.h"
#include "core/layout.h"

namespace rush::cuda {
namespace {

using kernels::Unary;

bool is_empty(const ops::Epilogue& epilogue) {
  return !epilogue.bias.defined() && !epilogue.scale.defined() && !epilogue.residual.defined() &&
         epilogue.activation.function == Unary::Identity;
}

void apply_epilogue(Program& program, const Tensor& y, const Tensor& sums, const ops::Epilogue& epilogue) {
  const std::pair<std::string_view, Tensor> operands[] = {
      {"sums", sums}, {"scale", epilogue.scale}, {"bias", epilogue.bias}, {"residual", epilogue.residual}};
  Kernel kernel("epilogue", y.sizes());
  kernel.in_quads().array("y", y).type("Y", y.dtype());
  for (const auto& [name, x] : operands) {
    kernel.array(fmt::format("all_{}", name), x);
    kernel.code(x.defined() ? fmt::format("  const auto {0}_quad = load(all_{0}, all_{0}_step, count);", name)
                            : fmt::format("  const Quad<float> {}_quad = {{}};", name));
  }
  kernel.code(R"(  Quad<Y> results;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
  float value = sums_quad.of[i];
  if (has_all_scale) value *= scale_quad.of[i];
  if (has_all_bias) value += bias_quad.of[i];
  if (has_all_residual) value += residual_quad.of[i];)");
  add_epilogue(kernel, {.activation = epilogue.activation});
  program.launch(kernel.code("  results.of[i] = value;\n  }\n  store(y, y_step, count, results);"));
}

}  // namespace

ops::Epilogue epilogue_of(const Instruction& call, int64_t channel_dim) {
  ops::Epilogue epilogue = ops::Unbox<ops::Epilogue>::from(&call["bias"]);
  for (Tensor* vector : {&epilogue.bias, &epilogue.scale}) *vector = along(*vector, channel_dim, call.results[0].dim());
  return epilogue;
}

void add_epilogue(Kernel& kernel, const ops::Epilogue& epilogue) {
  if (epilogue.scale.defined()) kernel.array("scale", epilogue.scale).code("  value *= *scale;");
  if (epilogue.bias.defined()) kernel.array("bias", epilogue.bias).code("  value += *bias;");
  if (epilogue.residual.defined()) kernel.array("residual", epilogue.residual).code("  value += *residual;");
  const auto [function, alpha, beta] = epilogue.activation;
  if (function == Unary::Identity) return;
  kernel.number("alpha", alpha, DType::Float32)
      .number("beta", beta, DType::Float32)
      .code(
          fmt::format("  value = [](float a, float b, float c) {{ using T = float; return {}; }}(value, alpha, beta);",
                      expression_of(function)));
}

bool lower_to_library(Program& program, const LibraryJob& job, PrepareCall prepare, const ops::Epilogue& epilogue,
                      const Tensor& y) {
  const auto suits = [&](const Tensor& x) {
    return x.dtype() == job.written.dtype && lies_as(x.type(), job.written.strides) && program.suits_library(x);
  };
  const Unary function = epilogue.activation.function;
  const bool can_fuse =
      (function == Unary::Identity || function == Unary::GeluTanh) && !epilogue.scale.defined() && suits(y) &&
      (!epilogue.residual.defined() || (suits(epilogue.residual) && epilogue.residual.sizes() == y.sizes()));
  if (can_fuse) {
    if (auto call = prepare({epilogue.bias.defined(), epilogue.residual.defined(), function == Unary::GeluTanh})) {
      const Dims channels = Dims::filled(y.dim(), 1).with(job.channel_dim, y.size(job.channel_dim));
      const Tensor bias = for_library(program, epilogue.bias, TensorType::contiguous(y.dtype(), channels));
      program.call(std::move(call), {job.x, job.weight, y, bias, epilogue.residual});
      return true;
    }
  }
  std::unique_ptr<LibraryCall> call = prepare({});
  if (!call) return false;
  const Tensor sums = suits(y) ? y : compiler::new_buffer(job.written);
  program.call(std::move(call), {job.x, job.weight, sums});
  if (!is_empty(epilogue)) {
    apply_epilogue(program, y, sums, epilogue);
  } else if (!suits(y)) {
    copy(program, y, sums);
  }
  return true;
}

}  // namespace rush::cuda
