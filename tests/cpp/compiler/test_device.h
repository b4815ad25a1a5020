// A back end for tests. The host faults if it touches the device's memory, and the device lacks some operators.
#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <stdexcept>

#include "backends/cpu/backend.h"
#include "base/check.h"
#include "base/context.h"
#include "base/integers.h"
#include "base/memory.h"
#include "compiler/device_backend.h"
#include "compiler/passes/passes.h"
#include "core/copy.h"
#include "ops/dispatch/dispatch.h"

namespace rush::compiler {

class TestDevice final : public DeviceBackend {
 public:
  explicit TestDevice(std::function<bool(std::string_view operator_name)> lacks)
      : DeviceBackend(cpu::backend()), lacks_(std::move(lacks)) {}

  std::string_view name() const override { return "test"; }

  std::shared_ptr<std::byte> allocate(int64_t bytes) override {
    const std::shared_ptr<std::byte> memory = rush::allocate(bytes);
    std::shared_ptr<std::byte> hidden(memory, flip(memory.get()));
    return hidden;
  }
  void upload(std::byte* to, const std::byte* from, int64_t bytes) override { std::copy_n(from, bytes, reach(to)); }
  void download(std::byte* to, const std::byte* from, int64_t bytes) override { std::copy_n(reach(from), bytes, to); }

  bool supports(const Instruction& instruction) const override { return !lacks_(instruction.op->name()); }
  std::span<const Pass> passes() const override { return kPasses; }
  std::unique_ptr<Executable> compile(Dataflow dataflow, const Target& /*target*/,
                                      PlanConstants& constants) const override {
    return std::make_unique<Evaluator>(*this, std::move(dataflow), constants);
  }

 private:
  static constexpr Pass kPasses[] = {{"fuse_elementwise", fuse_elementwise}};

  /// A device address is a host address with this bit set, where no processor has anything mapped.
  static constexpr uintptr_t kDeviceBit = uintptr_t{1} << 54;

  static std::byte* flip(const std::byte* address) {
    return std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(address) ^ kDeviceBit);
  }
  static std::byte* reach(const std::byte* address) {
    check<std::logic_error>((std::bit_cast<uintptr_t>(address) & kDeviceBit) != 0, "the device got a host address");
    return flip(address);
  }

  /// Runs one instruction at a time by the eager kernels, and a fused loop by reading its body.
  class Evaluator final : public Executable {
   public:
    Evaluator(const TestDevice& device, Dataflow dataflow, PlanConstants& constants)
        : device_(device), dataflow_(std::move(dataflow)) {
      const auto upload = [&](const Tensor& bytes) {
        std::shared_ptr<Storage> copy = Storage::allocate(bytes.numel(), device.device());
        device.device()->upload(copy->read_on(device.device()), static_cast<const std::byte*>(bytes.bytes()),
                                bytes.numel());
        return copy;
      };
      for (const Instruction& instruction : dataflow_.instructions) {
        for_each_tensor(instruction, [&](const Tensor& x) {
          if (is_constant(x)) constants_[x.storage().get()] = constants.packed(bytes_of(x.storage()), "test", upload);
        });
        for (const Tensor& result : instruction.results) {
          if (instruction.is_update()) continue;
          offsets_[result.storage().get()] = arena_size_;
          arena_size_ += round_up(result.storage()->size(), kAlignment);
        }
      }
    }

    void run(Frame& frame) const override {
      const ContextScope scope;
      context().observer = nullptr;
      context().device = nullptr;
      Memory memory;
      const auto place = [&](const Storage* buffer, const std::byte* address) {
        memory[buffer] = std::make_shared<Storage>(reach(address), buffer->size(), nullptr);
      };
      for (const auto& [constant, address] : constants_) place(constant, address);
      for (const auto& [buffer, offset] : offsets_) place(buffer, frame.device_arena + offset);
      auto address = frame.buffers.begin();
      for (const Tensor& input : dataflow_.inputs) place(input.storage().get(), *address++);
      for (const std::shared_ptr<Storage>& output : dataflow_.outputs) place(output.get(), *address++);
      for (const Instruction& instruction : dataflow_.instructions) {
        frame.failed = &instruction;
        execute(instruction, memory);
      }
      frame.failed = nullptr;
    }

    int64_t device_arena_size() const override { return arena_size_; }

    std::vector<Stage> stages() const override {
      std::vector<Stage> all;
      all.reserve(dataflow_.instructions.size());
      for (const Instruction& instruction : dataflow_.instructions) all.push_back({&instruction, &device_, 0});
      return all;
    }

   private:
    using Memory = std::map<const Storage*, std::shared_ptr<Storage>>;

    static void execute(const Instruction& instruction, Memory& memory) {
      for (const Instruction& inner : instruction.body) execute(inner, memory);
      if (instruction.is_fused_loop()) return;
      const auto real = [&](const Tensor& x) { return Tensor(memory.at(x.storage().get()), x.type(), x.offset()); };
      const Value outcome = ops::run_eagerly(*instruction.op, map_tensors(list_of(instruction.args), real).items());
      for (size_t i = 0; i < instruction.results.size(); ++i) {
        const Tensor& result = instruction.results[i];
        std::shared_ptr<Storage>& place = memory[result.storage().get()];
        if (instruction.is_update()) {
          place = memory.at(instruction.args[0].tensor().storage().get());
          continue;
        }
        if (!place) place = Storage::allocate(result.storage()->size());  // It lives inside a fused loop.
        const Tensor& made = (outcome.is_tuple() ? outcome[i] : outcome).tensor();
        StridedCopy(result.type(), made.type())(place->data(), made.bytes());
      }
    }

    const TestDevice& device_;
    Dataflow dataflow_;
    std::map<const Storage*, const std::byte*> constants_;
    std::map<const Storage*, int64_t> offsets_;
    int64_t arena_size_ = 0;
  };

  std::function<bool(std::string_view)> lacks_;
};

}  // namespace rush::compiler
