#pragma once

#include "rushlight/libtorch/nn/init.h"
#include "rushlight/libtorch/nn/layer.h"

// Convolutions in one to three dimensions, as functions and as layers.

namespace rush::libtorch::nn {

/// Sizes, or `kValid` or `kSame`.
template <size_t kRank>
using conv_padding_t = std::variant<ExpandingArray<kRank>, enumtype::kValid, enumtype::kSame>;
using conv_padding_mode_t =
    std::variant<enumtype::kZeros, enumtype::kReflect, enumtype::kReplicate, enumtype::kCircular>;

// NOLINTBEGIN(bugprone-macro-parentheses): it makes declarations.
/// A padding that may be given as a list in braces, which a variant can't be made from.
#define RUSH_TORCH_PADDING                                                                              \
 public:                                                                                                \
  auto& padding(std::initializer_list<int64_t> sizes) { return padding(ExpandingArray<kRank>(sizes)); } \
  TORCH_ARG(conv_padding_t<kRank>, padding) = ExpandingArray<kRank>(0)
// NOLINTEND(bugprone-macro-parentheses)

template <size_t kRank>
struct ConvOptions {
  ConvOptions(int64_t in_channels, int64_t out_channels, ExpandingArray<kRank> kernel_size)
      : in_channels_(in_channels), out_channels_(out_channels), kernel_size_(kernel_size) {}
  TORCH_ARG(int64_t, in_channels);
  TORCH_ARG(int64_t, out_channels);
  TORCH_ARG(ExpandingArray<kRank>, kernel_size);
  TORCH_ARG(ExpandingArray<kRank>, stride) = 1;
  RUSH_TORCH_PADDING;
  TORCH_ARG(ExpandingArray<kRank>, dilation) = 1;
  TORCH_ARG(ExpandingArray<kRank>, output_padding) = 0;
  TORCH_ARG(int64_t, groups) = 1;
  TORCH_ARG(bool, bias) = true;
  TORCH_ARG(conv_padding_mode_t, padding_mode) = kZeros;
};

namespace functional {

template <size_t kRank>
struct ConvFuncOptions {
  TORCH_ARG(Tensor, bias);
  TORCH_ARG(ExpandingArray<kRank>, stride) = 1;
  RUSH_TORCH_PADDING;
  TORCH_ARG(ExpandingArray<kRank>, dilation) = 1;
  TORCH_ARG(ExpandingArray<kRank>, output_padding) = 0;
  TORCH_ARG(int64_t, groups) = 1;
};
#undef RUSH_TORCH_PADDING

template <size_t kRank, bool kTransposed>
Tensor convolve(const Tensor& x, const Tensor& weight, const ConvFuncOptions<kRank>& o) {
  const std::string name = str(kTransposed ? "aten::conv_transpose" : "aten::conv", kRank, "d");
  const IntArrayRef stride = o.stride(), dilation = o.dilation(), output_padding = o.output_padding();
  const auto* sizes = std::get_if<0>(&o.padding());
  if (kTransposed) {
    TORCH_CHECK(sizes, "a transposed convolution needs the sizes of its padding");
    return detail::call<Tensor>(
        name, {x, weight, o.bias(), stride, IntArrayRef(*sizes), output_padding, o.groups(), dilation});
  }
  if (sizes)
    return detail::call<Tensor>(name, {x, weight, o.bias(), stride, IntArrayRef(*sizes), dilation, o.groups()});
  const std::string_view rule = std::holds_alternative<enumtype::kSame>(o.padding()) ? "same" : "valid";
  return detail::call<Tensor>(name, {x, weight, o.bias(), stride, rule, dilation, o.groups()});
}

}  // namespace functional

template <typename Derived, size_t kRank, bool kTransposed>
struct ConvNdImpl : Layer<Derived, ConvOptions<kRank>> {
  using Layer<Derived, ConvOptions<kRank>>::options;

  explicit ConvNdImpl(const ConvOptions<kRank>& given) : ConvNdImpl::Layer(given) { ConvNdImpl::reset(); }
  ConvNdImpl(int64_t inputs, int64_t outputs, ExpandingArray<kRank> kernel_size)
      : ConvNdImpl(ConvOptions<kRank>(inputs, outputs, kernel_size)) {}

  void reset() override {
    const int64_t inputs = options.in_channels(), outputs = options.out_channels(), groups = options.groups();
    TORCH_CHECK(inputs > 0 && outputs > 0 && groups > 0 && inputs % groups == 0 && outputs % groups == 0, inputs,
                " inputs and ", outputs, " outputs can't be split into ", groups, " groups");
    TORCH_CHECK(!kTransposed || pads_with_zeros(), "a transposed convolution can be padded only with zeros");
    std::vector<int64_t> sizes{kTransposed ? inputs : outputs, (kTransposed ? outputs : inputs) / groups};
    sizes.insert(sizes.end(), options.kernel_size()->begin(), options.kernel_size()->end());
    weight = this->register_parameter("weight", libtorch::empty(sizes));
    bias = this->register_parameter("bias", options.bias() ? empty(outputs) : Tensor(), options.bias());
    reset_parameters();
  }
  void reset_parameters() { init::like_a_layer(weight, bias); }

  Tensor forward(const Tensor& input) {
    functional::ConvFuncOptions<kRank> o;
    o.bias(bias).stride(options.stride()).dilation(options.dilation()).groups(options.groups());
    o.output_padding(options.output_padding());
    if (pads_with_zeros()) return functional::convolve<kRank, kTransposed>(input, weight, o.padding(options.padding()));
    const Tensor padded = pad(input, margins(), enumtype::spelling_of(options.padding_mode()));
    return functional::convolve<kRank, kTransposed>(padded, weight, o);
  }

  void pretty_print(std::ostream& out) const override {
    const auto unless = [](const char* label, const ExpandingArray<kRank>& value, int64_t usual) {
      return print_if(*value != *ExpandingArray<kRank>(usual), label, value);
    };
    const auto* sizes = std::get_if<0>(&options.padding());
    const bool is_same = std::holds_alternative<enumtype::kSame>(options.padding());
    out << "torch::nn::Conv" << (kTransposed ? "Transpose" : "") << kRank << "d(" << options.in_channels() << ", "
        << options.out_channels() << ", kernel_size=" << options.kernel_size() << ", stride=" << options.stride()
        << (sizes     ? unless(", padding=", *sizes, 0)
            : is_same ? ", padding='same'"
                      : ", padding='valid'")
        << unless(", dilation=", options.dilation(), 1) << unless(", output_padding=", options.output_padding(), 0)
        << print_if(options.groups() != 1, ", groups=", options.groups()) << print_if(!options.bias(), ", bias=false")
        << print_if(!pads_with_zeros(), ", padding_mode=", enumtype::get_enum_name(options.padding_mode())) << ")";
  }

  Tensor weight, bias;

 private:
  bool pads_with_zeros() const { return std::holds_alternative<enumtype::kZeros>(options.padding_mode()); }

  /// The padding before and after each dimension, from the last to the first.
  std::vector<int64_t> margins() const {
    std::vector<int64_t> result;
    for (size_t d = kRank; d-- > 0;) {
      int64_t both = 0;
      if (const auto* sizes = std::get_if<0>(&options.padding())) both = 2 * (**sizes)[d];
      if (std::holds_alternative<enumtype::kSame>(options.padding()))
        both = (*options.dilation())[d] * ((*options.kernel_size())[d] - 1);
      result.insert(result.end(), {both / 2, both - both / 2});
    }
    return result;
  }
};

#define RUSH_TORCH_CONVOLUTION(Name, function, rank, is_transposed)                                      \
  using Name##Options = ConvOptions<rank>;                                                               \
  struct Name##Impl : ConvNdImpl<Name##Impl, rank, is_transposed> {                                      \
    using ConvNdImpl::ConvNdImpl;                                                                        \
  };                                                                                                     \
  TORCH_MODULE(Name);                                                                                    \
  namespace functional {                                                                                 \
  using Name##FuncOptions = ConvFuncOptions<rank>;                                                       \
  inline Tensor function(const Tensor& x, const Tensor& weight, const Name##FuncOptions& options = {}) { \
    return convolve<rank, is_transposed>(x, weight, options);                                            \
  }                                                                                                      \
  }
RUSH_TORCH_CONVOLUTION(Conv1d, conv1d, 1, false)
RUSH_TORCH_CONVOLUTION(Conv2d, conv2d, 2, false)
RUSH_TORCH_CONVOLUTION(Conv3d, conv3d, 3, false)
RUSH_TORCH_CONVOLUTION(ConvTranspose1d, conv_transpose1d, 1, true)
RUSH_TORCH_CONVOLUTION(ConvTranspose2d, conv_transpose2d, 2, true)
RUSH_TORCH_CONVOLUTION(ConvTranspose3d, conv_transpose3d, 3, true)
#undef RUSH_TORCH_CONVOLUTION

}  // namespace rush::libtorch::nn
