#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "base/mutex.h"
#include "compiler/backend.h"

namespace rush::compiler {

/// Runs single primitives on a device, for the interpreter and for gradients. Each call is compiled as a dataflow of
/// one instruction, which is kept for later calls like it. Any thread may use it.
class EagerRunner {
 public:
  Value run(Target target, const ops::Operator& op, ops::Args args);

 private:
  struct Compiled;

  std::shared_ptr<const Compiled> compile(const Target& target, const ops::Operator& op, ops::Args args);

  ConstantPool pool_{/*drops_pages=*/false};
  Mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Compiled>> compiled_;
};

}  // namespace rush::compiler
