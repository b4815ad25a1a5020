#include "program/source/layer_code.h"

#include <map>

#include "base/check.h"
#include "base/mutex.h"
#include "program/module/tree.h"
#include "program/source/library.h"
#include "program/source/spelling.h"

namespace rush::scripting {

const std::vector<const ir::Function*>& methods_of(const nn::Module& module) {
  static constinit Mutex mutex;
  auto& libraries = made_once([] { return std::map<std::string, Library>(); });
  const std::string name = as_identifier(module.type_name());
  std::string text = "class " + name + "(Module):\n  ";
  for (const char c : module.code()) text += c == '\n' ? "\n  " : std::string_view(&c, 1);
  const auto read = [text](const std::string& file) {
    return file == "__torch__.py" ? std::optional(text + "\n") : std::nullopt;
  };
  const std::lock_guard lock(mutex);
  return libraries.try_emplace(text, read).first->second.class_named("__torch__." + name)->methods;
}

const ir::Function& method_of(const nn::Module& module, std::string_view name) {
  if (nn::is_forward(name)) name = "forward";
  for (const ir::Function* method : methods_of(module)) {
    if (method->signature().name == name) return *method;
  }
  fail("the code of {} has no method '{}'", module.type_name(), name);
}

}  // namespace rush::scripting
