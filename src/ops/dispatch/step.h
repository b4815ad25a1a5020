#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/pointwise.h"
#include "ops/dispatch/row_function.h"
#include "rushlight/base/recycling.h"
#include "rushlight/core/value.h"

namespace rush::ops {

/// Stands for an array that a kernel will be given. That of an undefined tensor is a null pointer.
struct Operand {
  int index = -1;
};

/// Where the operands lie during one run.
class Memory {
 public:
  explicit Memory(void* const* pointers) : pointers_(pointers) {}

  template <typename T>
  T* get(Operand operand) const {
    return operand.index < 0 ? nullptr : static_cast<T*>(pointers_[operand.index]);
  }

 private:
  void* const* pointers_;
};

/// The layout in which to read `x` as `dtype`, for a kernel that takes any strides: its own, unless it is converted.
TensorType readable_as(const Tensor& x, DType dtype);

/// One call of a primitive, prepared for arguments of given types. Preparing never looks at tensor data.
///
/// A primitive first says what the call means: it checks the arguments and declares the results. That is all that a
/// `for_types` step asks for, and every back end relies on it. The primitive then lowers the call to the CPU: it
/// declares the operands in the form that suits its kernel, and hands over the kernel. The step makes any copies that
/// this takes. An eager call runs the step once; a plan keeps it, and may run it on several threads at once.
class Step {
 public:
  using Kernel = std::function<void(const Memory&)>;
  using Transform = std::function<void(void* to, const void* from)>;

  struct Slot {
    enum class Kind : uint8_t {
      Input,    ///< The memory of `tensor`.
      Updated,  ///< The same, which the kernel writes to.
      Derived,  ///< Made from the slot `link` by `transform`, before the kernel runs.
      Result,   ///< The memory of result number `link`.
      Staged,   ///< Moved to the slot `link` by `transform`, after the kernel has run.
      Scratch,
    };

    Kind kind;
    Tensor tensor;
    int link = -1;
    int64_t bytes = 0;
    Transform transform;
    std::string packing_format;  ///< Names what `transform` makes, so that plans can share a packed weight.
    bool intermediate = false;   ///< Only another derived slot reads it.
  };

  struct Result {
    TensorType type;      ///< As PyTorch lays it out, which views and in-place writes can tell.
    Dims kernel_strides;  ///< The layout that costs no copy.
  };

  /// `placed` gives the results' layouts where a plan has chosen them.
  explicit Step(std::span<const Tensor> placed = {}) : placed_(placed) {}
  /// A step that learns the results' types, and can't run.
  static Step for_types();

  // What a primitive declares.

  /// The elements of `x` in row-major order, as its own dtype or as another.
  Operand input(const Tensor& x);
  Operand input(const Tensor& x, DType as);
  /// The elements of `x` in the layout `as`, to which it is broadcast. With `x.type()`, the tensor as it lies.
  Operand input(const Tensor& x, const TensorType& as);
  /// The elements of `x` where they lie, for the kernel to change.
  Operand update(const Tensor& x);
  /// `bytes` made from another operand, which the kernel then can't use. A plan does that once for a weight.
  Operand derive(Operand from, const std::string& packing_format, int64_t bytes, Transform transform);

  /// The next result, row-major, which the kernel writes as its own dtype or as another.
  Operand output(DType dtype, const Dims& sizes);
  Operand output(DType dtype, const Dims& sizes, DType as);
  /// The next result, which the kernel writes in the layout `as`.
  Operand output(const TensorType& type, const TensorType& as);

  /// The layout that a plan has chosen for the next result, or null.
  const TensorType* next_layout() const { return placed_.empty() ? nullptr : &placed_[results_.size()].type(); }

  /// Uninitialised working memory, aligned to 64 bytes.
  Operand scratch(int64_t bytes);

  /// False if only types are wanted, or if the results declared so far have no elements. The primitive may then return.
  bool needs_kernel() const { return has_elements_ && !for_types_; }
  /// The kernel captures operands and plain values, and no tensors.
  void run(Kernel kernel) { kernel_ = std::move(kernel); }

  // What it may tell a plan.

  double flops = 0;
  /// Set if all that the step does is apply this to the float32 tensor that is its first argument.
  std::optional<kernels::Activation> activation;
  /// Set if all that the step does is compute each element of its result from those of its operands.
  std::optional<Elementwise> elementwise;
  /// Set if the first result may take the memory of this input, when nothing else needs it.
  Operand overwritable;

  // What runs it.

  std::span<const Slot> slots() const { return slots_; }
  std::span<const Result> results() const { return results_; }
  /// Tells it that a derived slot will come ready-made.
  void skip_derivation(int slot) {
    slots_[slot].transform = nullptr;
    --transforms_;
  }
  /// Lets go of the results, and of the slots unless it transforms some. All that it can do afterwards is `execute`.
  void shrink();
  /// Runs with one pointer for each slot.
  void execute(void* const* pointers) const;
  /// Allocates everything, runs on the real inputs and returns the results, as `pack_results` would.
  Value run_once() const;

 private:
  Operand add(Slot slot);

  std::span<const Tensor> placed_;
  RecycledVector<Slot> slots_;
  RecycledVector<Result> results_;
  Kernel kernel_;
  int transforms_ = 0;  // Of the slots. With none, running the step needn't fetch those from memory.
  bool has_elements_ = false;
  bool for_types_ = false;
};

}  // namespace rush::ops
