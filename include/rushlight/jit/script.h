#pragma once

#include <memory>
#include <string>

#include "rushlight/jit/script_module.h"

namespace rush {

/// Compiles Python source that holds functions, imports from torch, math and typing, and constants. Each function is
/// a method of the result, but for those whose names begin with an underscore. If none is called `forward`, the last is
/// that too. One whose first parameter is `self` reaches the `attributes` there, which are typed by their values.
/// Tensors are copied. One that is an `nn::Parameter` stays a parameter, and any other becomes a buffer.
ScriptModule script(const std::string& source, const Dict& attributes = {}, const LoadOptions& options = {});
/// The same for the source in a file.
ScriptModule script_file(const std::string& path, const Dict& attributes = {}, const LoadOptions& options = {});

namespace scripting {

class Host;
struct Entity;

/// For a language binding: compiles an instance of a module, or a function. The result keeps the host.
ScriptModule script(std::shared_ptr<Host> host, const Entity& subject, const LoadOptions& options);

}  // namespace scripting
}  // namespace rush
