#include "compiler/pipeline.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "base/check.h"
#include "base/context.h"
#include "compiler/capture/guards.h"
#include "compiler/partition.h"
#include "compiler/passes/passes.h"
#include "core/format.h"

namespace rush::compiler {
namespace {

constexpr Pass kGeneralPasses[] = {
    {.name = "drop_dead_instructions", .run = drop_dead_instructions, .outlasts_resizing = true},
    {.name = "merge_duplicates", .run = merge_duplicates, .outlasts_resizing = true},
};

bool is_unchanged(const Dataflow& dataflow, const Dataflow& copy) {
  const auto is_same = [](const Value& a, const Value& b) {
    return a.identity() != nullptr ? a.identity() == b.identity() : identical(a, b);
  };
  return std::ranges::equal(dataflow.instructions, copy.instructions, [&](const Instruction& a, const Instruction& b) {
    return a.op == b.op && std::ranges::equal(a.args, b.args, is_same) &&
           std::ranges::equal(a.results, b.results, is_same_view);
  });
}

void verify_after(std::string_view stage, const Dataflow& dataflow) try {
  verify(dataflow);
} catch (const std::logic_error& fault) {
  fail<std::logic_error>("the dataflow is broken after {}. {}\n{}", stage, fault.what(), to_string(dataflow));
}

}  // namespace

Diagnostics Diagnostics::from_environment(const Target& target) {
  Diagnostics diagnostics;
  const char* setting = std::getenv("RUSHLIGHT_COMPILER");
  if (setting == nullptr) return diagnostics;
  std::set<std::string_view> passes;
  for (const std::span<const Pass> list : {std::span<const Pass>(kGeneralPasses), target.backend->passes()}) {
    for (const Pass& pass : list) passes.insert(pass.name);
  }
  std::istringstream words(setting);
  for (std::string word; std::getline(words, word, ',');) {
    if (word == "verify" || word == "print") {
      (word == "verify" ? diagnostics.verify : diagnostics.print) = true;
    } else if (word == "no-resizing") {
      diagnostics.resizes = false;
    } else {
      check(word.starts_with("no-") && passes.contains(std::string_view(word).substr(3)),
            "RUSHLIGHT_COMPILER has the unknown word '{}'. It takes verify, print, no-resizing, and no-PASS for the "
            "passes {}",
            word, join(passes));
      diagnostics.disabled_passes.insert(word.substr(3));
    }
  }
  return diagnostics;
}

std::unique_ptr<Executable> Pipeline::compile(Progress progress, Kept& kept, Progress* resizable) const {
  Dataflow& dataflow = progress.dataflow;
  const bool is_resized = progress.passes_done > 0;
  if (diagnostics_.print) fmt::print(stderr, "{}:\n{}\n", is_resized ? "resized" : "captured", to_string(dataflow));
  if (diagnostics_.verify) verify_after(is_resized ? "resizing" : "capture", dataflow);

  const bool is_whole = target_.backend == target_.host;
  RecycledVector<Pass> passes(std::begin(kGeneralPasses), std::end(kGeneralPasses));
  if (is_whole) passes.insert(passes.end(), target_.host->passes().begin(), target_.host->passes().end());
  if (resizable != nullptr) *resizable = progress;
  for (const Pass& pass : std::span(passes).subspan(progress.passes_done)) {
    const bool is_kept = resizable != nullptr && pass.outlasts_resizing && is_unchanged(dataflow, resizable->dataflow);
    run(pass, dataflow, is_kept ? &progress.evaluated : nullptr);
    ++progress.passes_done;
    if (is_kept) *resizable = progress;
  }
  kept = make_outputs_of_kept(dataflow);
  if (is_whole) return lower(*target_.host, std::move(dataflow));
  return compile_in_parts(std::move(dataflow), target_, [&](const Backend& backend, Dataflow part) {
    if (diagnostics_.verify) verify_after("partitioning", part);
    for (const Pass& pass : backend.passes()) run(pass, part);
    return lower(backend, std::move(part));
  });
}

void Pipeline::run(const Pass& pass, Dataflow& dataflow, std::vector<Value>* evaluated) const {
  if (diagnostics_.disabled_passes.contains(pass.name) || (pass.option != nullptr && !(target_.*pass.option))) return;
  const ContextScope scope;
  Deriver deriver(pool_, evaluated);
  context().recorder = &deriver;
  context().grad_enabled = false;
  context().threads = target_.threads;
  pass.run(dataflow);
  if (diagnostics_.verify) verify_after(pass.name, dataflow);
}

std::unique_ptr<Executable> Pipeline::lower(const Backend& backend, Dataflow dataflow) const {
  if (diagnostics_.print) fmt::print(stderr, "optimised for {}:\n{}\n", backend.name(), to_string(dataflow));
  return backend.compile(std::move(dataflow), target_, constants_);
}

}  // namespace rush::compiler
