#pragma once

#include <utility>

#include "rushlight/nn/layers.h"

// Recurrent layers and attention. Calls take PyTorch's further arguments too, as in `lstm(x, Tuple{h, c})`.

namespace rush::nn {

struct RnnOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
};

namespace detail {

class Recurrence {
 public:
  int64_t input_size;
  int64_t hidden_size;
  RnnOptions options;
  Named<Parameter> weights;

 protected:
  Recurrence(int64_t gates, int64_t input_size, int64_t hidden_size, const RnnOptions& options);
  void list(Fields& f);
  std::string code_of(bool lstm) const;
};

}  // namespace detail

/// Gives the outputs, and the last hidden and cell states.
struct LSTM : Layer<LSTM, std::pair<Tensor, std::pair<Tensor, Tensor>>>, detail::Recurrence {
  LSTM(int64_t input_size, int64_t hidden_size, const RnnOptions& options = {})
      : Recurrence(4, input_size, hidden_size, options) {}
  void fields(Fields& f) override { list(f); }
  std::string code() const override { return code_of(true); }
};

/// Gives the outputs, and the last hidden state.
struct GRU : Layer<GRU, std::pair<Tensor, Tensor>>, detail::Recurrence {
  GRU(int64_t input_size, int64_t hidden_size, const RnnOptions& options = {})
      : Recurrence(3, input_size, hidden_size, options) {}
  void fields(Fields& f) override { list(f); }
  std::string code() const override { return code_of(false); }
};

/// Takes a query, a key and a value. Gives the output, and the weights if `need_weights`.
struct MultiheadAttention : Layer<MultiheadAttention, std::pair<Tensor, Tensor>> {
  MultiheadAttention(int64_t embed_dim, int64_t num_heads, double dropout = 0, bool bias = true,
                     bool batch_first = false);
  void fields(Fields& f) override;
  std::string code() const override;

  int64_t embed_dim;
  int64_t num_heads;
  double dropout;
  bool batch_first;
  Parameter in_proj_weight;
  Parameter in_proj_bias;
  Ref<Linear> out_proj;
};

}  // namespace rush::nn
