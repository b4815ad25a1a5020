// The rules that every dataflow keeps, before and after each pass.
#include <algorithm>
#include <stdexcept>

#include "base/check.h"
#include "compiler/dataflow/buffer_table.h"
#include "compiler/dataflow/dataflow.h"
#include "core/layout.h"
#include "ops/dispatch/step.h"

namespace rush::compiler {
namespace {

class Verifier {
 public:
  void run(const Dataflow& dataflow) {
    for (const Tensor& input : dataflow.inputs) define(input, State::Input);
    uint32_t position = 0;
    for (const Instruction& instruction : dataflow.instructions) {
      current_ = &instruction;
      require(instruction.position >= position, "it is out of the program's order");
      position = instruction.position;
      check_instruction(instruction);
    }
    current_ = nullptr;
    BufferSet outputs;
    for (const std::shared_ptr<Storage>& output : dataflow.outputs) {
      require(made_.contains(output.get()), "an output isn't the first version of an instruction's buffer");
      require(outputs.insert(output.get()).second, "a buffer is two outputs");
    }
  }

 private:
  enum class State : uint8_t { Input, Made, Updated, Overwritten };

  void require(bool holds, std::string_view rule) const {
    check<std::logic_error>(holds, "{}{}", current_ != nullptr ? current_->label + ": " : "", rule);
  }

  void define(const Tensor& x, State state) {
    require(!is_constant(x), "it defines a constant");
    require(states_.emplace(x.storage().get(), state).second, "a buffer is defined twice");
    if (state == State::Made) made_.insert(x.storage().get());
  }

  void check_read(const Tensor& x) const {
    if (is_constant(x)) return;
    const auto found = states_.find(x.storage().get());
    require(found != states_.end(), "it reads a buffer that nothing before it defines");
    require(found->second != State::Overwritten, "it reads a buffer that an update has overwritten");
  }

  void check_instruction(const Instruction& instruction) {
    require(instruction.op != nullptr && instruction.op->is_primitive(), "its operator is no primitive");
    for_each_tensor(instruction, [&](const Tensor& x) { check_read(x); });
    require(instruction.is_fused_loop() == (instruction.op == &fused_loop_operator()), "only a fused loop has a body");
    instruction.is_fused_loop() ? check_body(instruction) : check_types(instruction);
    if (instruction.is_update()) return check_update(instruction);
    for (const Tensor& result : instruction.results) define(result, State::Made);
  }

  /// The operator's own `prepare` is the judge of types. A pass may change a result's strides, and nothing else.
  void check_types(const Instruction& instruction) const {
    require(instruction.args.size() == instruction.op->signature.parameters.size(),
            "its arguments don't fit its schema");
    ops::Step step = ops::Step::for_types();
    try {
      instruction.op->prepare(step, instruction.args);
    } catch (const Error& error) {
      require(false, error.what());
    }
    if (instruction.is_update()) return;
    const auto agrees = [](const Tensor& x, const ops::Step::Result& declared) {
      return x.dtype() == declared.type.dtype && x.sizes() == declared.type.sizes && x.offset() == 0 &&
             x.storage()->size() == extent(x.type()) * size_of(x.dtype());
    };
    require(std::ranges::equal(instruction.results, step.results(), agrees), "its results don't have their types");
  }

  void check_update(const Instruction& update) {
    const Tensor& target = update.args[0].tensor();
    require(!is_constant(target), "it writes to a constant");
    require(update.results.size() == 1 && update.results[0].storage()->size() == target.storage()->size(),
            "its result isn't a version of its target");
    states_[target.storage().get()] = State::Overwritten;
    define(update.results[0], State::Updated);
  }

  void check_body(const Instruction& loop) const {
    std::vector<Tensor> visible;
    for_each_tensor(loop, [&](const Tensor& x) { visible.push_back(x); });
    for (const Instruction& inner : loop.body) {
      require(inner.is_elementwise && !inner.is_fused_loop(), "its body holds more than elementwise instructions");
      for_each_tensor(inner, [&](const Tensor& x) {
        require(std::ranges::any_of(visible, [&](const Tensor& known) { return is_same_view(known, x); }),
                "its body reads what is neither an argument nor an earlier result");
      });
      check_types(inner);
      require(inner.results[0].sizes() == loop.results[0].sizes(), "its body loops over several shapes");
      require(inner.loop_dtype == loop.loop_dtype, "its body computes in several dtypes");
      visible.push_back(inner.results[0]);
    }
    require(loop.results.size() == 1 && visible.back().storage() == loop.results[0].storage(),
            "its result isn't that of its body");
  }

  BufferTable<State> states_;
  BufferSet made_;
  const Instruction* current_ = nullptr;
};

}  // namespace

void verify(const Dataflow& dataflow) { Verifier().run(dataflow); }

}  // namespace rush::compiler
