// The object of a module answers for the Python references in all the C++ modules that it alone keeps alive.
//
// That must stay true during a collection. So whoever uses a module without the GIL copies its handle first, after
// which the object no longer keeps it alive alone.

#include "binding/module_cycles.h"

#include <unordered_map>
#include <vector>

#include "binding/identities.h"
#include "binding/subclass.h"

namespace rush::python {
namespace {

traverseproc traverse_own_references = nullptr;

/// By holder. The GIL guards it, and it is never freed, since the collector runs during the interpreter's shutdown.
auto& hook_functions() {
  static auto* const kHooks = new std::unordered_multimap<const void*, std::weak_ptr<HookFunction>>();
  return *kHooks;
}

int visit_python_parts(const nn::Module& module, visitproc visit, void* arg) {
  const auto [type, attributes] = python_parts(module);
  Py_VISIT(type.ptr());
  Py_VISIT(attributes.ptr());
  return 0;
}

int visit_hooks(const nn::Module& module, visitproc visit, void* arg) {
  for (auto [entry, end] = hook_functions().equal_range(module.version().get()); entry != end; ++entry) {
    // A clone of the module shares its hooks.
    const std::shared_ptr<HookFunction> hook = entry->second.use_count() == 1 ? entry->second.lock() : nullptr;
    if (hook && hook->holder) Py_VISIT((*hook->in_list).ptr());
  }
  return 0;
}

int traverse_module(PyObject* self, visitproc visit, void* arg) noexcept {
  if (const int stop = traverse_own_references(self, visit, arg)) return stop;
  if (!nb::inst_ready(self)) return 0;
  const nn::Ref<>& root = nb::inst_ptr<Module>(self)->ref;
  if (root.ptr().use_count() != 1) return 0;
  std::unordered_map<const nn::Module*, int64_t> references;  // From the modules that have been visited.
  for (std::vector<const nn::Module*> pending = {root.get()}; !pending.empty();) {
    const nn::Module& module = *pending.back();
    pending.pop_back();
    if (const int stop = visit_python_parts(module, visit, arg)) return stop;
    if (const int stop = visit_hooks(module, visit, arg)) return stop;
    for (const nn::Member& member : module.members()) {
      const nn::Module* child = member.role == nn::Member::Role::Child ? nn::as_module(member.get()) : nullptr;
      if (child == nullptr) continue;
      const int64_t others = child->weak_from_this().use_count() - ++references[child];
      if (others == 0) pending.push_back(child);
      // The child's own object reaches its class and its `__dict__` by itself, but not what lies below it.
      if (others != 1 || !Identities<Module>::find(child).is_valid()) continue;
      if (const int stop = visit_python_parts(*child, visit, arg)) return stop;
    }
  }
  return 0;
}

}  // namespace

std::shared_ptr<HookFunction> hold_hook(const nn::Module& module, nb::handle function) {
  nb::list in_list;
  in_list.append(function);
  auto hook = std::make_shared<HookFunction>(Held(in_list), module.version());
  std::erase_if(hook_functions(), [](const auto& entry) { return entry.second.expired(); });
  hook_functions().emplace(hook->holder.get(), hook);
  return hook;
}

void show_references_to_collector(nb::handle module_type) {
  auto* type = reinterpret_cast<PyTypeObject*>(module_type.ptr());
  traverse_own_references = std::exchange(type->tp_traverse, traverse_module);
}

}  // namespace rush::python
