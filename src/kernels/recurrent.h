#pragma once

#include <cstdint>

namespace rush::kernels {

// The pointwise part of one time step for one sequence, on the calling thread. Gates are in PyTorch's order.

/// `gates` holds the `4 * size` sums of the input, forget, cell and output gates. Updates `c` and writes `h`.
void lstm_cell(const float* gates, float* c, float* h, int64_t size);

/// Both arrays of gates hold `3 * size` sums: reset, update and new. `h` may be `previous`.
void gru_cell(const float* input_gates, const float* hidden_gates, const float* previous, float* h, int64_t size);

// For training, the forward step also writes `4 * size` values that the backward step reads.

/// `saved` receives the four gates after their activations.
void lstm_cell_saving(const float* gates, const float* previous_c, float* c, float* h, float* saved, int64_t size);
/// `of_c` holds the gradient of `c` from later steps, and receives that of `previous_c`.
void lstm_cell_gradient(const float* saved, const float* previous_c, const float* c, const float* of_h, float* of_c,
                        float* of_gates, int64_t size);

/// `saved` receives the three gates after their activations, and the hidden state's share of the last.
void gru_cell_saving(const float* input_gates, const float* hidden_gates, const float* previous, float* h, float* saved,
                     int64_t size);
/// `of_h` receives the part of the gradient of `previous` that doesn't go through the gates.
void gru_cell_gradient(const float* saved, const float* previous, float* of_h, float* of_input_gates,
                       float* of_hidden_gates, int64_t size);

}  // namespace rush::kernels
