#pragma once

#include <string>
#include <utility>
#include <vector>

#include "compiler/capture/converter.h"
#include "program/source/library.h"

namespace rush {

/// The function `f` of some archive source, for tests and benchmarks of what comes after loading.
class Program {
 public:
  explicit Program(std::string source)
      : library_([source = std::move(source)](const std::string&) { return source; }),
        function_(library_.function_named("__torch__.f")) {}

  const ir::Function& function() const { return function_; }

  /// Converts the body from its first node on.
  compiler::Conversion convert(const std::vector<Value>& arguments,
                               const ops::OperatorTable& operators = ops::OperatorTable::builtin()) const {
    const ir::Graph& graph = function_.graph();
    interpret::Registers registers(graph.register_count);
    for (size_t i = 0; i < arguments.size(); ++i) registers[graph.body.parameters[i]] = arguments[i];
    return compiler::Converter::convert({operators, pool}, {graph.body, 0, registers, {&function_, nullptr, nullptr}});
  }

  mutable compiler::ConstantPool pool;

 private:
  scripting::Library library_;
  const ir::Function& function_;
};

}  // namespace rush
