#pragma once

#include <deque>
#include <string>
#include <vector>

#include "program/source/builder.h"
#include "quantize/weights.h"
#include "rushlight/module/module.h"

namespace rush::quantization {

/// A weight as a quantized model holds it.
struct StoredWeight {
  /// What a product will take it for.
  Tensor expand() const;
  /// The same as code, given the register of each part.
  ir::Register expand(scripting::Builder& builder, scripting::Registers given) const;

  std::string format;
  /// Each becomes a field, whose name is the weight's with this one added. The first has the values.
  nn::Named<Tensor> parts;
  /// The function of intrinsics.h that takes the parts and then the numbers. Without one, the weight is the values in
  /// float32, times the second part if there is one.
  std::string intrinsic;
  Dims numbers;
  bool is_transposed = false;
  Dims sizes;  ///< If the function's matrix is to be viewed in others.
};

/// A copy of the model with these weights in place of the others. It is fit only to be saved, while the result's
/// `functions` live.
struct Rewritten {
  std::shared_ptr<ir::Instance> root;
  std::deque<ir::Function> functions;
};
Rewritten with_stored_weights(const ir::Instance& root,
                              const std::vector<std::pair<const Weight*, const StoredWeight*>>& weights);

}  // namespace rush::quantization
