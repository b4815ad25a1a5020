#include "ops/aten/math/fusion.h"

#include "base/check.h"

namespace rush::ops {

EpilogueOperands::EpilogueOperands(Step& step, const Epilogue& epilogue, const TensorType& layout, int64_t channels)
    : scale_(step.input(epilogue.scale, TensorType::contiguous(DType::Float32, {channels}))),
      bias_(step.input(epilogue.bias, TensorType::contiguous(DType::Float32, {channels}))),
      residual_(step.input(epilogue.residual, layout)),
      activation_(epilogue.activation) {}

}  // namespace rush::ops
