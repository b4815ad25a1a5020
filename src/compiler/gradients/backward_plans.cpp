// A backward plan reads and writes registers, as a forward plan does. It reads a description of the request, then the
// gradient of each root, then the saved tensors. It writes the gradient of each source, then each observed total.
#include "compiler/gradients/backward_plans.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/context.h"
#include "base/watchdog.h"
#include "compiler/cache/plan.h"
#include "compiler/dataflow/buffer_table.h"
#include "ops/autograd/gradient_sum.h"

namespace rush::compiler {
namespace {

using Request = autograd::GradFn::Request;

// Enough for the rows of a Jacobian, which come in a few layouts, and for several losses.
constexpr size_t kMostBackwardPlans = 16;

/// All that a plan depends on, other than tensors.
std::string describe_request(const Request& request, const std::vector<bool>& is_released) {
  std::string text = fmt::format("{} {} ", context().threads, static_cast<int>(context().default_dtype));
  for (const size_t root : request.observed) text += std::to_string(root) + " ";
  for (const autograd::GradientSum* sum : request.sums) text += sum != nullptr ? 'y' : 'n';
  for (const bool flag : is_released) text += flag ? 'y' : 'n';
  return text;
}

/// The gradient of a source, and how many stages it takes.
struct Milestone {
  size_t stages;
  size_t source;
  const Reconstruction* how;
};

std::vector<Milestone> find_milestones(const Plan& plan, size_t source_count) {
  const Conversion& conversion = plan.conversion();
  BufferTable<size_t> outputs;
  for (const std::shared_ptr<Storage>& output : conversion.dataflow.outputs)
    outputs.emplace(output.get(), outputs.size());
  std::vector<size_t> stages_for(outputs.size());
  size_t stages = 0;
  for (const Executable::Stage& stage : plan.executable()->stages()) {
    ++stages;
    const Instruction& instruction = *stage.instruction;
    for (const Tensor& y : instruction.results) {
      const auto output = outputs.find((instruction.is_update() ? instruction.args[0].tensor() : y).storage().get());
      if (output == outputs.end()) continue;
      stages_for[output->second] = stages;
      outputs.emplace(y.storage().get(), output->second);
    }
  }
  std::vector<Milestone> milestones;
  for (const auto& [target, value] : conversion.effects.bindings) {
    const Reconstruction& how = conversion.effects.values[value];
    if (target < source_count && how.kind == Reconstruction::Kind::OutputView)
      milestones.push_back({stages_for[how.index], target, &how});
  }
  std::ranges::sort(milestones, {}, &Milestone::stages);
  return milestones;
}

}  // namespace

struct BackwardPlans::Entry {
  Entry(Conversion conversion, const Target& target, Resources& resources, std::vector<bool> spent, size_t source_count)
      : plan(std::move(conversion), {}, target, resources), spent(std::move(spent)) {
    if (!plan.conversion().obstacle) milestones = find_milestones(plan, source_count);
  }

  Plan plan;
  std::vector<bool> spent;
  std::vector<Milestone> milestones;
};

std::optional<std::vector<bool>> BackwardPlans::run(const Request& request, std::span<const Tensor> saved,
                                                    const std::vector<bool>& is_released) {
  interpret::Registers registers = {describe_request(request, is_released)};
  registers.insert(registers.end(), request.gradients.begin(), request.gradients.end());
  registers.insert(registers.end(), saved.begin(), saved.end());

  const auto give_back = [&](Workspace* borrowed) { resources_.workspaces.give_back(*borrowed); };
  const std::unique_ptr<Workspace, decltype(give_back)> workspace(&resources_.workspaces.borrow(), give_back);
  const size_t source_count = request.sums.size();
  registers.resize(std::max(registers.size(), source_count + request.totals.size()));
  std::shared_ptr<const Entry> entry = find(registers, workspace->found);
  if (entry == nullptr) {
    entry = make(request, registers, is_released);
    entry->plan.conversion().guards.fetch(registers, workspace->found);
  }
  if (entry->plan.conversion().obstacle) return std::nullopt;

  const bool is_on_host = target_.backend == target_.host;
  for (const std::shared_ptr<Storage>& output : entry->plan.conversion().dataflow.outputs)
    workspace->outputs.push_back(is_on_host ? resources_.blocks->allocate(output->size()) : nullptr);

  std::vector<bool> is_delivered(source_count);
  auto next = entry->milestones.begin();
  const auto deliver_early = [&](size_t stages) {
    for (; next != entry->milestones.end() && next->stages <= stages; ++next) {
      const Tensor& like = next->how->like.tensor();
      request.sums[next->source]->add(Tensor(workspace->outputs[next->how->index], like.type(), like.offset()));
      is_delivered[next->source] = true;
      (*request.finish)(next->source);
    }
  };
  if (request.finish && is_on_host) workspace->frame.progress = deliver_early;
  interpret::Trace trace;
  entry->plan.run(*workspace, registers, trace, nullptr);

  const auto take = [&](size_t r) {
    return registers[r].is_tensor() ? std::exchange(registers[r], {}).tensor() : Tensor();
  };
  for (size_t i = 0; i < request.totals.size(); ++i) request.totals[i] = take(source_count + i);
  for (size_t i = 0; i < source_count; ++i) {
    if (Tensor gradient = take(i); gradient.defined() && !is_delivered[i]) request.sums[i]->add(std::move(gradient));
  }
  return entry->spent;
}

std::shared_ptr<const BackwardPlans::Entry> BackwardPlans::find(const interpret::Registers& registers, Found& found) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<const Entry>& entry : std::views::reverse(entries_)) {
    if (entry->plan.conversion().guards.hold(registers, found)) return entry;
  }
  return nullptr;
}

std::shared_ptr<const BackwardPlans::Entry> BackwardPlans::make(const Request& request,
                                                                const interpret::Registers& registers,
                                                                const std::vector<bool>& is_released) {
  std::vector<bool> spent = is_released;
  Conversion conversion = convert(request, registers, spent);
  Target target = target_;
  target.threads = context().threads;
  const auto entry =
      std::make_shared<const Entry>(std::move(conversion), target, resources_, std::move(spent), request.sums.size());
  std::shared_ptr<const Entry> evicted;
  const std::lock_guard lock(mutex_);
  if (entries_.size() == kMostBackwardPlans) {
    evicted = std::move(entries_.front());
    entries_.erase(entries_.begin());
  }
  return entries_.emplace_back(entry);
}

Conversion BackwardPlans::convert(const Request& request, const interpret::Registers& registers,
                                  std::vector<bool>& is_released) const {
  // What was an input of the forward plan is one here too.
  const size_t first_saved = 1 + effects_.root_count;
  FoldingPolicy policy;
  for (size_t i = 0; i < effects_.saved.size(); ++i) {
    const Value& x = registers[first_saved + i];
    if (effects_.saved[i].is_input && x.is_tensor()) policy.dynamic_weights.insert(x.tensor().storage().get());
  }
  const interpret::Trace no_calls;
  Importer importer(policy);
  Emitter emitter(importer, resources_.pool, no_calls);
  Exporter exporter(importer, emitter);
  const ContextScope scope;
  context().recorder = &emitter;
  context().observer = nullptr;
  const auto stop = [&](const PlanEnd& why) -> Conversion {
    return {.obstacle = Obstacle{why}, .guards = std::move(importer.guards())};
  };
  try {
    std::vector<Tensor> tensors(first_saved + effects_.saved.size());
    for (size_t r = 0; r < tensors.size(); ++r) {
      const Value imported = importer.from_register(r, registers[r]);
      tensors[r] = imported.is_tensor() ? imported.tensor()
                   : r >= first_saved   ? effects_.saved[r - first_saved].constant
                                        : Tensor();
    }
    Request symbolic = request;
    symbolic.gradients = std::span(tensors).subspan(1, effects_.root_count);
    const PatternWalk walk(effects_, std::span(tensors).subspan(first_saved), is_released, symbolic,
                           /*retain_graph=*/false);
    is_released = walk.released_steps();
    std::vector<Effects::Binding>& bindings = exporter.effects().bindings;
    for (const std::vector<Tensor>* gradients : {&walk.of_sources, &walk.of_observed}) {
      for (const Tensor& g : *gradients)
        bindings.push_back({static_cast<ir::Register>(bindings.size()), exporter.export_value(g)});
    }
    Dataflow dataflow = emitter.take_dataflow();
    return {.guards = std::move(importer.guards()),
            .dataflow = std::move(dataflow),
            .origins = emitter.take_origins(),
            .effects = exporter.take_effects()};
  } catch (const PlanEnd& why) {
    return stop(why);
  } catch (const Error& error) {
    checkpoint();
    return stop({error.what(), PlanEnd::Cause::Failure});
  }
}

}  // namespace rush::compiler
