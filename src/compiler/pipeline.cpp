#include "compiler/pipeline.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "base/check.h"
#include "base/context.h"
#include "compiler/partition.h"
#include "compiler/passes/passes.h"
#include "core/format.h"

namespace rush::compiler {
namespace {

constexpr Pass kGeneralPasses[] = {{"drop_dead_instructions", drop_dead_instructions},
                                   {"merge_duplicates", merge_duplicates}};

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
    } else {
      check(word.starts_with("no-") && passes.contains(std::string_view(word).substr(3)),
            "RUSHLIGHT_COMPILER has the unknown word '{}'. It takes verify, print, and no-PASS for the passes {}", word,
            join(passes));
      diagnostics.disabled_passes.insert(word.substr(3));
    }
  }
  return diagnostics;
}

std::unique_ptr<Executable> Pipeline::compile(Dataflow dataflow, Kept& kept) const {
  if (diagnostics_.print) fmt::print(stderr, "captured:\n{}\n", to_string(dataflow));
  if (diagnostics_.verify) verify_after("capture", dataflow);
  run(kGeneralPasses, dataflow);
  if (target_.backend == target_.host) {
    run(target_.host->passes(), dataflow);
    kept = make_outputs_of_kept(dataflow);
    return lower(*target_.host, std::move(dataflow));
  }
  kept = make_outputs_of_kept(dataflow);
  return compile_in_parts(std::move(dataflow), target_, [&](const Backend& backend, Dataflow part) {
    if (diagnostics_.verify) verify_after("partitioning", part);
    run(backend.passes(), part);
    return lower(backend, std::move(part));
  });
}

void Pipeline::run(std::span<const Pass> passes, Dataflow& dataflow) const {
  const ContextScope scope;
  Deriver deriver(pool_);
  context().recorder = &deriver;
  context().grad_enabled = false;
  context().threads = target_.threads;
  for (const Pass& pass : passes) {
    if (diagnostics_.disabled_passes.contains(pass.name) || (pass.option != nullptr && !(target_.*pass.option)))
      continue;
    pass.run(dataflow);
    if (diagnostics_.verify) verify_after(pass.name, dataflow);
  }
}

std::unique_ptr<Executable> Pipeline::lower(const Backend& backend, Dataflow dataflow) const {
  if (diagnostics_.print) fmt::print(stderr, "optimised for {}:\n{}\n", backend.name(), to_string(dataflow));
  return backend.compile(std::move(dataflow), target_, constants_);
}

}  // namespace rush::compiler
