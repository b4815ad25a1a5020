#pragma once

#include "rushlight/libtorch/nn/layer.h"

// Activations, dropout and changes of shape, as functions and as layers.

namespace rush::libtorch::nn {

struct ReLUOptions {
  ReLUOptions(bool inplace = false) : inplace_(inplace) {}
  TORCH_ARG(bool, inplace);
};
using ReLU6Options = ReLUOptions;
using SELUOptions = ReLUOptions;

struct ELUOptions {
  TORCH_ARG(double, alpha) = 1;
  TORCH_ARG(bool, inplace) = false;
};
using CELUOptions = ELUOptions;

struct LeakyReLUOptions {
  TORCH_ARG(double, negative_slope) = 0.01;
  TORCH_ARG(bool, inplace) = false;
};

struct HardtanhOptions {
  TORCH_ARG(double, min_val) = -1;
  TORCH_ARG(double, max_val) = 1;
  TORCH_ARG(bool, inplace) = false;
};

struct GELUOptions {
  TORCH_ARG(std::string, approximate) = "none";
};

struct SoftplusOptions {
  TORCH_ARG(double, beta) = 1;
  TORCH_ARG(double, threshold) = 20;
};

struct GLUOptions {
  GLUOptions(int64_t dim = -1) : dim_(dim) {}
  TORCH_ARG(int64_t, dim);
};

struct SoftmaxOptions {
  SoftmaxOptions(int64_t dim) : dim_(dim) {}
  TORCH_ARG(int64_t, dim);
  TORCH_ARG(std::optional<ScalarType>, dtype);
};
using LogSoftmaxOptions = SoftmaxOptions;

struct DropoutOptions {
  DropoutOptions(double p = 0.5) : p_(p) {}
  TORCH_ARG(double, p);
  TORCH_ARG(bool, inplace) = false;
};
using Dropout2dOptions = DropoutOptions;
using Dropout3dOptions = DropoutOptions;

struct FlattenOptions {
  TORCH_ARG(int64_t, start_dim) = 1;
  TORCH_ARG(int64_t, end_dim) = -1;
};

namespace functional {

using ReLUFuncOptions = ReLUOptions;
using ReLU6FuncOptions = ReLUOptions;
using SELUFuncOptions = ReLUOptions;
using ELUFuncOptions = ELUOptions;
using CELUFuncOptions = ELUOptions;
using LeakyReLUFuncOptions = LeakyReLUOptions;
using HardtanhFuncOptions = HardtanhOptions;
using GELUFuncOptions = GELUOptions;
using SoftplusFuncOptions = SoftplusOptions;
using GLUFuncOptions = GLUOptions;
using SoftmaxFuncOptions = SoftmaxOptions;
using LogSoftmaxFuncOptions = SoftmaxOptions;

struct DropoutFuncOptions {
  TORCH_ARG(double, p) = 0.5;
  TORCH_ARG(bool, training) = true;
  TORCH_ARG(bool, inplace) = false;
};
using Dropout2dFuncOptions = DropoutFuncOptions;
using Dropout3dFuncOptions = DropoutFuncOptions;

/// Defines a function that calls an operator on `x`, or its in-place form if the options `o` say so.
#define RUSH_TORCH_MAYBE_IN_PLACE(name, Options, operation, ...)                                 \
  inline Tensor name(const Tensor& x, const Options& o = {}) {                                   \
    return o.inplace() ? libtorch::operation##_(__VA_ARGS__) : libtorch::operation(__VA_ARGS__); \
  }
RUSH_TORCH_MAYBE_IN_PLACE(relu, ReLUOptions, relu, x)
RUSH_TORCH_MAYBE_IN_PLACE(relu6, ReLUOptions, relu6, x)
RUSH_TORCH_MAYBE_IN_PLACE(selu, ReLUOptions, selu, x)
RUSH_TORCH_MAYBE_IN_PLACE(elu, ELUOptions, elu, x, o.alpha())
RUSH_TORCH_MAYBE_IN_PLACE(celu, ELUOptions, celu, x, o.alpha())
RUSH_TORCH_MAYBE_IN_PLACE(leaky_relu, LeakyReLUOptions, leaky_relu, x, o.negative_slope())
RUSH_TORCH_MAYBE_IN_PLACE(hardtanh, HardtanhOptions, hardtanh, x, o.min_val(), o.max_val())
RUSH_TORCH_MAYBE_IN_PLACE(dropout, DropoutFuncOptions, dropout, x, o.p(), o.training())
RUSH_TORCH_MAYBE_IN_PLACE(dropout2d, DropoutFuncOptions, feature_dropout, x, o.p(), o.training())
RUSH_TORCH_MAYBE_IN_PLACE(dropout3d, DropoutFuncOptions, feature_dropout, x, o.p(), o.training())
#undef RUSH_TORCH_MAYBE_IN_PLACE

using libtorch::mish;
using libtorch::one_hot;
using libtorch::prelu;
using libtorch::silu;
inline Tensor gelu(const Tensor& x, const GELUOptions& o = {}) { return libtorch::gelu(x, o.approximate()); }
inline Tensor glu(const Tensor& x, const GLUOptions& o = {}) { return libtorch::glu(x, o.dim()); }
inline Tensor logsigmoid(const Tensor& x) { return log_sigmoid(x); }
inline Tensor softsign(const Tensor& x) { return x / (x.abs() + 1); }
inline Tensor softmax(const Tensor& x, const SoftmaxOptions& o) { return x.softmax(o.dim(), o.dtype()); }
inline Tensor log_softmax(const Tensor& x, const SoftmaxOptions& o) { return x.log_softmax(o.dim(), o.dtype()); }
inline Tensor softplus(const Tensor& x, const SoftplusOptions& o = {}) {
  return libtorch::softplus(x, o.beta(), o.threshold());
}

/// A layer's options as those of the function.
inline DropoutFuncOptions in_mode(const DropoutOptions& o, bool is_training) {
  return DropoutFuncOptions().p(o.p()).inplace(o.inplace()).training(is_training);
}

}  // namespace functional

RUSH_TORCH_LAYER(Identity, NoOptions, input, "");
RUSH_TORCH_LAYER(Sigmoid, NoOptions, input.sigmoid(), "");
RUSH_TORCH_LAYER(Tanh, NoOptions, input.tanh(), "");
RUSH_TORCH_LAYER(SiLU, NoOptions, silu(input), "");
RUSH_TORCH_LAYER(Mish, NoOptions, mish(input), "");
RUSH_TORCH_LAYER(LogSigmoid, NoOptions, log_sigmoid(input), "");
RUSH_TORCH_LAYER(Softsign, NoOptions, functional::softsign(input), "");
RUSH_TORCH_LAYER(GELU, GELUOptions, functional::gelu(input, options), "");
RUSH_TORCH_LAYER(GLU, GLUOptions, functional::glu(input, options), "dim=", options.dim());
RUSH_TORCH_LAYER(Softmax, SoftmaxOptions, functional::softmax(input, options), "dim=", options.dim());
RUSH_TORCH_LAYER(LogSoftmax, SoftmaxOptions, functional::log_softmax(input, options), "dim=", options.dim());
RUSH_TORCH_LAYER(ReLU, ReLUOptions, functional::relu(input, options), print_if(options.inplace(), "inplace=true"));
RUSH_TORCH_LAYER(ReLU6, ReLUOptions, functional::relu6(input, options), print_if(options.inplace(), "inplace=true"));
RUSH_TORCH_LAYER(SELU, ReLUOptions, functional::selu(input, options), print_if(options.inplace(), "inplace=true"));
RUSH_TORCH_LAYER(ELU, ELUOptions, functional::elu(input, options), "alpha=", options.alpha(),
                 print_if(options.inplace(), ", inplace=true"));
RUSH_TORCH_LAYER(CELU, ELUOptions, functional::celu(input, options), "alpha=", options.alpha(),
                 print_if(options.inplace(), ", inplace=true"));
RUSH_TORCH_LAYER(LeakyReLU, LeakyReLUOptions, functional::leaky_relu(input, options),
                 "negative_slope=", options.negative_slope(), print_if(options.inplace(), ", inplace=true"));
RUSH_TORCH_LAYER(Hardtanh, HardtanhOptions, functional::hardtanh(input, options), "min_val=", options.min_val(),
                 ", max_val=", options.max_val(), print_if(options.inplace(), ", inplace=true"));
RUSH_TORCH_LAYER(Softplus, SoftplusOptions, functional::softplus(input, options), "beta=", options.beta(),
                 ", threshold=", options.threshold());
RUSH_TORCH_LAYER(Dropout, DropoutOptions, functional::dropout(input, functional::in_mode(options, is_training())),
                 "p=", options.p(), ", inplace=", options.inplace());
RUSH_TORCH_LAYER(Dropout2d, DropoutOptions, functional::dropout2d(input, functional::in_mode(options, is_training())),
                 "p=", options.p(), ", inplace=", options.inplace());
RUSH_TORCH_LAYER(Dropout3d, DropoutOptions, functional::dropout3d(input, functional::in_mode(options, is_training())),
                 "p=", options.p(), ", inplace=", options.inplace());
RUSH_TORCH_LAYER(Flatten, FlattenOptions, input.flatten(options.start_dim(), options.end_dim()),
                 "start_dim=", options.start_dim(), ", end_dim=", options.end_dim());

struct PReLUOptions {
  TORCH_ARG(int64_t, num_parameters) = 1;
  TORCH_ARG(double, init) = 0.25;
};

struct PReLUImpl : Layer<PReLUImpl, PReLUOptions> {
  RUSH_TORCH_CONSTRUCTORS(PReLUImpl, PReLUOptions)
  RUSH_TORCH_PRINTS("PReLU(num_parameters=", options.num_parameters(), ")")

  void reset() override { weight = register_parameter("weight", full(options.num_parameters(), options.init())); }
  Tensor forward(const Tensor& input) { return prelu(input, weight); }

  Tensor weight;
};
TORCH_MODULE(PReLU);

}  // namespace rush::libtorch::nn
