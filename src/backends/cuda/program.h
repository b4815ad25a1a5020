#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "backends/cuda/kernel.h"
#include "compiler/backend.h"

namespace rush::cuda {

class Gpu;

/// The kernels and library calls that a dataflow is lowered to, in order. Their arrays are still tensors: views of the
/// dataflow's buffers, of constants, and of temporaries from `new_buffer`.
class Program {
 public:
  /// In the order of `LibraryOperands`.
  struct CallArrays {
    Tensor x, weight, y, bias, residual;
  };

  /// A kernel, or else a library call, whose `kernel.arrays` are then its operands.
  struct Step {
    size_t stage;
    Kernel::Written kernel;  ///< Its source has moved to `sources()`,
    size_t source = 0;       ///< where it has this number.
    std::unique_ptr<LibraryCall> call;
  };

  Program(const Gpu& gpu, const compiler::Dataflow& dataflow, const compiler::Target& target,
          compiler::PlanConstants& constants);

  // For lowering.

  Runtime& runtime() const;
  Tf32 tf32() const { return target_.tf32; }

  /// The steps that follow belong to this instruction.
  void begin(const compiler::Instruction& instruction);
  void count_flops(double flops) { flops_.back() += flops; }
  void launch(Kernel& kernel);
  void call(std::unique_ptr<LibraryCall> call, const CallArrays& arrays);

  /// Declares `checked(index, size)` and `divisor(number)`, which raise the run's fault and give a harmless value.
  void allow_faults(Kernel& kernel);
  /// Whether a library may be handed `x` as it lies. A graph can't be told of a new address in a library's call, so it
  /// may not be the caller's memory.
  bool suits_library(const Tensor& x) const;
  /// A constant in another layout, which is made once.
  Tensor pack(const Tensor& constant, const TensorType& layout);

  // For the executable.

  std::vector<Step>& steps() { return steps_; }
  const std::vector<KernelSource>& sources() const { return sources_; }
  const std::vector<double>& flops() const { return flops_; }
  /// Undefined unless a step can fail.
  const Tensor& fault() const { return fault_; }
  /// The first version of a buffer.
  const Storage* memory_of(const Tensor& x) const;
  /// The position of a buffer among those of the frame, or -1.
  int external_index(const Tensor& x) const;
  /// The address of a constant, which is uploaded if need be. Null for any other tensor.
  const std::byte* constant_address(const Tensor& x);

 private:
  std::shared_ptr<Storage> upload(const Tensor& elements) const;

  const Gpu& gpu_;
  const compiler::Target& target_;
  compiler::PlanConstants& constants_;
  std::vector<Step> steps_;
  std::vector<KernelSource> sources_;  // No two are the same.
  std::vector<double> flops_;          // For each stage so far.
  bool is_updating_ = false;
  Tensor fault_;
  std::unordered_map<const Storage*, int> externals_;
  std::unordered_map<const Storage*, const Storage*> first_versions_;
  std::unordered_map<std::shared_ptr<Storage>, const std::byte*> packed_;
};

/// The prelude's `Fault`.
struct Fault {
  int64_t index;
  int64_t size;   ///< -1 for a division by zero.
  int32_t stage;  ///< Counted from 1. It is 0 if nothing has failed.
};

}  // namespace rush::cuda
