#include "formats/quantized_state.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "core/packed.h"
#include "core/quantization.h"
#include "formats/elements.h"
#include "formats/op_contexts.h"

namespace rush::io {
namespace {

constexpr std::string_view kSchemes[] = {"torch.per_tensor_affine", "torch.per_channel_affine",
                                         "torch.per_tensor_symmetric", "torch.per_channel_symmetric",
                                         "torch.per_channel_affine_float_qparams"};

Tensor optional_tensor(const Value& value) { return value.is_none() ? Tensor() : value.tensor(); }

/// Before PyTorch 1.5, scales and zero points were lists.
Tensor as_vector(const Value& numbers, bool floating) {
  if (numbers.is_tensor()) {
    // A broadcast vector could claim any length.
    check<FileError>(numbers.tensor().is_contiguous() || numbers.tensor().numel() <= (1 << 24),
                     "the scales are too many");
    return numbers.tensor();
  }
  std::vector<double> values;
  for (const Value& number : numbers.items()) values.push_back(number.to_float());
  return Tensor::from(values).dense_copy(floating ? DType::Float64 : DType::Int64);
}

Value restore_linear(const Value& state) {
  const Tensor& weight = state[0].tensor();
  const Tensor bias = optional_tensor(state[1]);
  return (is_quantized(weight.dtype()) ? PackedLinear{weight, bias} : PackedLinear::halved(weight, bias)).value();
}

/// `settings` are the rank; the stride, padding, dilation and output padding; the groups; and whether it is transposed.
Value convolution_from(const Dims& settings, const Tensor& weight, const Value& bias) {
  const int64_t rank = weight.dim() - 2;
  check<FileError>(rank > 0 && settings.size() == 4 * rank + 3 && settings[0] == rank,
                   "the settings {} don't suit a convolution with the weight {}", settings, weight.type());
  check<UnsupportedError>(settings.back() == 0 || settings.back() == 1, "a convolution has the unknown flags {}",
                          settings.back());
  const auto part = [&](int64_t number) { return settings.slice(1 + number * rank, 1 + (number + 1) * rank); };
  return PackedConvolution{
      weight, optional_tensor(bias), part(0), part(1), part(3), part(2), settings[4 * rank + 1], settings.back() == 1}
      .value();
}

Value restore_convolution(const Value& state) {
  if (state[0].is_tensor()) {  // Version 1 wraps each number in a tensor.
    const int64_t rank = state[2].items().size();
    Dims settings{rank};
    for (const int64_t part : {2, 3, 4}) {
      for (const Value& number : state[part].items()) settings.push_back(number.tensor().item<int64_t>());
    }
    return convolution_from(settings + Dims::filled(rank, 0) + Dims{state[5].tensor().item<int64_t>(), 0},
                            state[0].tensor(), state[1]);
  }
  if (equal(state[0], "2")) {
    const Tensor& settings = state[1][0].tensor();
    check<FileError>(settings.numel() < 64, "a convolution has {} settings", settings.numel());
    return convolution_from(settings.to_vector<int64_t>(), state[1][1].tensor(),
                            state[2].items().empty() ? Value() : state[2][0]);
  }
  check<UnsupportedError>(equal(state[0], 3), "a quantized convolution has the unknown version {}", repr(state[0]));
  return convolution_from(to_dims(state[1]), state[2][1].tensor(), state[2][2]);
}

/// The state is a kind, and lists of tensors, floats, ints and packed parameters.
Value restore_cell(const Value& state) {
  const std::string& kind = state[0].string();
  if (kind == "quantized") {
    const auto half = [&](int64_t i) {
      return PackedLinear{
          quantized_view(state[1][i].tensor(), per_tensor(state[2][i].to_float(), state[3][i].to_int())),
          state[1][2 + i].tensor()};
    };
    return PackedCell{half(0), half(1)}.value();
  }
  check<UnsupportedError>(kind == "quantized_dynamic" || kind == "quantized_fp16",
                          "a recurrent cell is of the unknown kind '{}'", kind);
  return PackedCell{PackedLinear::of(state[4][0]), PackedLinear::of(state[4][1]),
                    !state[3].items().empty() && state[3][0].to_int() != 0}
      .value();
}

Value restore_embedding(const Value& state) {
  check<UnsupportedError>(equal(state[0], 1), "a quantized embedding has the unknown version {}", repr(state[0]));
  return PackedEmbedding::from_weight(state[1][0].tensor()).value();
}

Value state_of_convolution(const PackedConvolution& p) {
  const Dims settings = Dims{p.stride.size()} + p.stride + p.padding + p.dilation + p.output_padding +
                        Dims{p.groups, p.transposed ? 1 : 0};
  if (*std::ranges::max_element(settings) > INT16_MAX) return Tuple{3, settings, List{Value(), p.weight, p.bias}};
  return Tuple{"2", List{Tensor::from(std::vector<int16_t>(settings.begin(), settings.end())), p.weight},
               List(std::vector<Value>{p.bias})};
}

Value state_of_cell(const PackedCell& p) {
  const List halves{p.input.value(), p.hidden.value()};
  if (!is_quantized(p.input.weight.dtype())) return Tuple{"quantized_fp16", List(), List(), List(), halves};
  // PyTorch wants two tensors here, but takes the biases from the halves.
  const auto bias = [](const PackedLinear& half) { return half.bias.defined() ? half.bias : Tensor::empty({0}); };
  return Tuple{"quantized_dynamic", List{bias(p.input), bias(p.hidden)}, List(), Dims{p.reduce_range ? 1 : 0}, halves};
}

}  // namespace

std::optional<int64_t> scheme_global(std::string_view name) {
  const auto* found = std::ranges::find(kSchemes, name);
  return found == std::end(kSchemes) ? std::nullopt : std::optional(found - kSchemes);
}

std::string_view scheme_name(QScheme scheme) { return kSchemes[static_cast<int>(scheme)]; }

Tensor restore_quantized(const Tensor& integers, const Value& parameters) {
  const auto scheme = static_cast<QScheme>(parameters[0].to_int());
  if (scheme == QScheme::PerTensor)
    return quantized_view(integers, per_tensor(parameters[1].to_float(), parameters[2].to_int()));
  check<UnsupportedError>(scheme == QScheme::PerChannel || scheme == QScheme::PerChannelFloat,
                          "a tensor has the unknown quantization scheme {}", parameters[0].to_int());
  return quantized_view(
      integers, per_channel(as_vector(parameters[1], true),
                            as_vector(parameters[2], scheme == QScheme::PerChannelFloat), parameters[3].to_int()));
}

bool is_native_class(std::string_view name) { return is_packed_class(name) || is_op_context_class(name); }

Value restore_packed(std::string_view class_name, const Value& state) {
  if (is_op_context_class(class_name)) return make_op_context(class_name, state.items());
  if (class_name == PackedLinear::kClass) return restore_linear(state);
  if (class_name == PackedCell::kClass) return restore_cell(state);
  if (class_name == PackedEmbedding::kClass) return restore_embedding(state);
  check<UnsupportedError>(is_packed_class(class_name),
                          "it holds an object of {}, a class that only PyTorch's C++ code defines", class_name);
  return restore_convolution(state);
}

Value state_of_packed(const Value& packed) {
  const std::string& class_name = packed.tuple().names()->type;
  if (class_name == PackedLinear::kClass || is_op_context_class(class_name)) return Tuple(packed.items());
  if (class_name == PackedCell::kClass) return state_of_cell(PackedCell::of(packed));
  if (class_name != PackedEmbedding::kClass) return state_of_convolution(PackedConvolution::of(packed));
  constexpr int64_t kBits = 8;
  return Tuple{1, std::vector{PackedEmbedding::of(packed).weight}, List(), Dims{kBits}};
}

std::optional<Type> tags_of_packed_state(const Value& packed) {
  const std::string& class_name = packed.tuple().names()->type;
  if (class_name != PackedConvolution::kClass2d && class_name != PackedConvolution::kClass3d) return std::nullopt;
  // The second part is a list of tensors or of ints, by the version, and its items show which.
  const Type optional_tensor{Type::Kind::Optional, {Type{Type::Kind::Tensor}}};
  return Type{Type::Kind::Tuple, {Type(), Type(), Type{Type::Kind::List, {optional_tensor}}}};
}

}  // namespace rush::io
