// Which tensors of a model are the weights of its layers, and where its code reads them.
#pragma once

#include <string>
#include <vector>

#include "program/ir/instance.h"

namespace rush::quantization {

/// What a weight is to the operators that take it. If it is several things, the last of these counts.
enum class Use : uint8_t {
  Unknown,  ///< Something is computed from it, or it is added.
  Factor,   ///< Of a recurrent layer, a normalised weight or a batch of products.
  Filters,  ///< Of a convolution.
  Columns,  ///< A product's right factor, `[inputs, outputs]`.
  Rows,     ///< A linear layer's `[outputs, inputs]`, or a stack of those.
  Table,    ///< An embedding's, which a linear layer may share.
};

/// A float32 parameter of two or more dimensions, or such a constant of the code.
struct Weight {
  /// A field that holds it.
  struct Holder {
    std::string module;  ///< The path from the root.
    std::string field;
  };

  /// An expression that gives it.
  struct Read {
    std::string module;
    const ir::Function* method;
    std::string_view span;
    std::string owner;  ///< An expression for the holder, such as `self.fc`. Empty for a constant.
    std::string field;
  };

  Tensor tensor;
  std::vector<std::string> names;  ///< All its paths.
  Use use = Use::Unknown;
  bool is_fixed = false;  ///< It can't be replaced: the code writes to it, or may reach it in a way that isn't known.
  std::vector<Holder> holders;
  std::vector<Read> reads;
};

/// In the order of the modules. All the model's methods must have source.
std::vector<Weight> find_weights(const ir::Instance& root);

}  // namespace rush::quantization
