#pragma once

#include <cstdint>

namespace rush::kernels {

// The pointwise part of one time step for one sequence, on the calling thread. Gates are in PyTorch's order.

/// `gates` holds the `4 * size` sums of the input, forget, cell and output gates. Updates `c` and writes `h`.
void lstm_cell(const float* gates, float* c, float* h, int64_t size);

/// Both arrays of gates hold `3 * size` sums: reset, update and new. `h` may be `previous`.
void gru_cell(const float* input_gates, const float* hidden_gates, const float* previous, float* h, int64_t size);

}  // namespace rush::kernels
