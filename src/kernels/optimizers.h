#pragma once

#include <cstdint>

// The steps of the optimizers and the clipping of gradients. Each reads and writes an element once.
// What an element becomes doesn't depend on where a call starts or ends.

namespace rush::kernels {

template <typename T>
struct SgdStep {
  T* parameter;
  const T* gradient;
  T* velocity;  ///< Null without momentum.
  T rate;
  T weight_decay;
  T momentum;
  T share;  ///< How much of the gradient joins the velocity.
  bool nesterov;
};

template <typename T>
struct AdamStep {
  T* parameter;
  const T* gradient;
  T* mean;
  T* square;
  T* largest_square;  ///< Null without AMSGrad.
  T rate;             ///< With the correction of the mean's bias.
  T weight_decay;     ///< What joins the gradient, as in Adam.
  T kept;             ///< What is left of the parameter after decoupled decay, as in AdamW.
  T mean_share;       ///< 1 - beta1.
  T square_kept;      ///< beta2.
  T square_share;     ///< 1 - beta2, which would lose digits if it were computed from the rounded beta2.
  T unbias;           ///< The correction of the bias of the square's root.
  T epsilon;
};

/// A step that divides the gradient by the root of its squares so far, as RMSprop and Adagrad do.
template <typename T>
struct RmsStep {
  T* parameter;
  const T* gradient;
  T* square;
  T* mean;      ///< Null unless the squares are centered.
  T* velocity;  ///< Null without momentum.
  T rate;
  T weight_decay;
  T square_kept;
  T share;  ///< How much of the gradient joins the mean, and of its square the squares.
  T momentum;
  T epsilon;
};

/// These update the elements from `begin` up to `end`.
void take_step(const SgdStep<float>& step, int64_t begin, int64_t end);
void take_step(const SgdStep<double>& step, int64_t begin, int64_t end);
void take_step(const AdamStep<float>& step, int64_t begin, int64_t end);
void take_step(const AdamStep<double>& step, int64_t begin, int64_t end);
void take_step(const RmsStep<float>& step, int64_t begin, int64_t end);
void take_step(const RmsStep<double>& step, int64_t begin, int64_t end);

/// These sum in the elements' own precision, so give them some thousands at a time.
float sum_of_squares(const float* x, int64_t count);
double sum_of_squares(const double* x, int64_t count);

void scale_in_place(float* x, int64_t count, float factor);
void scale_in_place(double* x, int64_t count, double factor);
/// Brings each element within `bound` of zero. A NaN stays.
void clip_in_place(float* x, int64_t count, float bound);
void clip_in_place(double* x, int64_t count, double bound);

}  // namespace rush::kernels
