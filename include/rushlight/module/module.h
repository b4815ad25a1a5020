#pragma once

#include <atomic>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rushlight/core/object.h"
#include "rushlight/module/fields.h"

namespace rush::nn {

class Extension;
struct Access;
struct Uses;

/// Things by name or dotted path, in order.
template <typename T>
using Named = std::vector<std::pair<std::string, T>>;

/// Tensors to train. All those of a module remember it, so that an optimizer can follow replacements.
struct Parameters : std::vector<Tensor> {
  Ref<> module;
};

/// How many arguments a `forward` takes.
struct Arity {
  static constexpr size_t kAny = SIZE_MAX;
  size_t least = 0;
  size_t most = kAny;
};

/// What a `load_state_dict` that isn't strict passed over.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// Hooks see the positional arguments. A result other than None takes the place of those, or of the output.
using ForwardPreHook = std::function<Value(Module& module, const Tuple& inputs)>;
using ForwardHook = std::function<Value(Module& module, const Tuple& inputs, const Value& output)>;

/// A registered hook. Dropping the handle leaves the hook in place.
class HookHandle {
 public:
  void remove() const;

 private:
  friend class Module;
  struct Hook;
  std::weak_ptr<Hook> hook_;
};

/// Any module: loaded, scripted, traced, built in or hand-written. They nest in each other. To write one, derive from
/// `Def`. Any number of threads may call a module at once. A change made through this class waits for the calls that
/// other threads are making of this module and of those above it, and holds new ones back.
class Module : public Object, public std::enable_shared_from_this<Module> {
 public:
  Module();
  /// The copy shares the tensors and the children. `clone` makes one that shares nothing.
  Module(const Module& other);
  Module& operator=(const Module&) = delete;
  ~Module() override { touch(); }

  /// Calls `forward` with its hooks, as calling a module does in Python.
  template <typename... Args>
  Value operator()(Args&&... args) {
    return call(Arguments::of(std::forward<Args>(args)...));
  }
  Value call(const Arguments& arguments, std::string_view method = "__call__");

  /// With `recurse`, those of all submodules too, by dotted path. One with several names is listed under the first.
  Named<Tensor> named_parameters(bool recurse = true) const;
  Named<Tensor> named_buffers(bool recurse = true) const;
  Parameters parameters(bool recurse = true) const;
  std::vector<Tensor> buffers(bool recurse = true) const;
  Named<Ref<>> named_children() const;
  /// This module under "", then all below it, parents first. One with several paths is listed under the first.
  Named<Ref<>> named_modules() const;

  /// The submodule at a dotted path. The error for an unknown path suggests the nearest ones.
  Ref<> get_submodule(std::string_view path) const;
  /// The same. Assigning to the result replaces the submodule.
  Slot operator[](std::string_view path) { return {*this, std::string(path)}; }
  /// Puts a module of any type in the place of the one at `path`, and returns it. Shapes are checked by the next call.
  /// Throws, and changes nothing, if it takes another number of arguments or if the model's code has absorbed the old.
  Ref<> replace_module(std::string_view path, const Ref<>& module);
  /// These add a member that `fields` doesn't list, or replace the one of that name, and return it.
  Ref<> register_module(std::string_view name, const Ref<>& module);
  Tensor register_parameter(std::string_view name, const Parameter& parameter);
  Tensor register_buffer(std::string_view name, const Tensor& buffer);
  /// Removes a member that one of those added.
  void unregister(std::string_view name);

  /// Attributes are the members, `training`, and a loaded class's constants. A path may be dotted, as in "fc.weight".
  std::vector<std::string> attribute_names() const override;
  bool has_attr(std::string_view path) const;
  Value attr(std::string_view path) const override;
  /// Computes an attribute that it doesn't hold, such as the `weight` of a LoRA. Empty if it has no such property.
  std::optional<Value> property(std::string_view name);
  /// Throws, and changes nothing, unless the attribute exists and `value` is of its type.
  void set_attr(std::string_view path, const Value& value);

  /// These apply to all submodules too.
  Module& train(bool mode = true);
  Module& eval() { return train(false); }
  Module& requires_grad_(bool required = true);
  void zero_grad();
  /// Converts the floating-point parameters and buffers. Each stays the same tensor.
  Module& to(DType dtype);
  virtual bool is_training() const;

  /// The parameters and buffers under all their paths, detached but not copied.
  Dict state_dict() const;
  /// Copies in the tensors of a dict, or of a `torch.save` or safetensors file. It changes nothing, and lists every
  /// fault, if a shape differs or, when `strict`, if a key is missing or unexpected.
  IncompatibleKeys load_state_dict(const Value& dict_or_path, bool strict = true);
  /// A copy that shares nothing with this one. What was one tensor or module here is one there.
  Ref<> clone() const;

  /// Writes a TorchScript archive that PyTorch loads too, with `extra_files` over the model's own. A failure leaves any
  /// earlier file whole. A hand-written module is traced on tensors like those of its last call.
  void save(const std::string& path, const std::map<std::string, std::string>& extra_files = {}) const;

  HookHandle register_forward_pre_hook(ForwardPreHook hook);
  HookHandle register_forward_hook(ForwardHook hook);

  /// The name of its class without the package, such as "ResNet".
  std::string type_name() const;
  const std::string& class_name() const override;
  bool is_module() const override { return true; }

  // The rest is for code that defines a kind of module, or that runs or saves any kind.

  /// Lists the members that the class declares.
  virtual void fields(Fields& /*list*/) {}
  /// Those, then the registered ones.
  std::vector<Member> members() const;
  virtual bool has_method(std::string_view name) const;
  /// Runs a method, with no hooks.
  virtual Value invoke(std::string_view method, const Arguments& arguments);
  /// Calls the class's own `forward`, without hooks, even if an extension overrides it.
  Value call_base(const Arguments& arguments);
  virtual Arity arity() const { return {}; }
  /// Its methods in TorchScript, as an archive would hold them, if that is what defines this module. Else empty.
  virtual std::string code() const { return {}; }
  /// What printing shows between the brackets. By default, the settings.
  virtual std::string extra_repr() const;

  /// A handle to this very module. If no handle owns it, the result doesn't either.
  Ref<> self() const;
  /// Whether its `forward` is C++ or Python, which only running can see into.
  bool is_opaque() const;
  /// For an opaque module, the arguments of its last call, with tensors that have types but no contents.
  std::optional<Arguments> last_call() const;
  bool has_hooks() const;
  /// Runs the hooks around `forward`.
  Value with_hooks(const Arguments& arguments, const std::function<Value(const Arguments&)>& forward);
  /// Advances with each change made through this class, but not with a direct assignment to a member. It also advances
  /// when the module dies, so those who watch it needn't keep the module alive. Read it atomically.
  std::shared_ptr<const uint64_t> version() const { return version_; }
  /// What another language has added to this module, or null.
  const std::shared_ptr<Extension>& extension() const { return extension_; }
  void extend(std::shared_ptr<Extension> extension);

 protected:
  /// A copy of the same type, by its copy constructor.
  virtual std::shared_ptr<Module> copy() const;
  virtual void set_training(bool mode);
  /// Sets a member that isn't a child.
  virtual void assign(const Member& member, const Value& value);
  /// Adds what this module's code is known to do with the submodule at `path`, which is about to be replaced.
  virtual void find_uses(const std::string& /*path*/, Uses& /*uses*/) {}
  /// Whether its members are fixed by its code, so that none can be registered.
  virtual bool is_sealed() const { return false; }
  void touch() { std::atomic_ref(*version_).fetch_add(1, std::memory_order_relaxed); }

 private:
  friend class Ref<>;
  friend class Cloner;
  friend struct Access;

  struct Registered {
    std::string name;
    Member::Role role;
    Value value;
  };

  void register_member(std::string_view name, Member::Role role, const Value& value);
  Value run(std::string_view method, const Arguments& arguments);
  HookHandle add_hook(ForwardPreHook before, ForwardHook after);

  std::vector<Registered> registered_;
  std::vector<std::shared_ptr<HookHandle::Hook>> hooks_;
  std::shared_ptr<Extension> extension_;
  std::shared_ptr<const Arguments> last_call_;
  std::shared_ptr<uint64_t> version_ = std::make_shared<uint64_t>(0);
  std::shared_ptr<Access> access_;
  bool training_ = true;
};

/// The module that a value holds, or null.
Module* as_module(const Value& value);
/// A module as a value, for attributes and arguments.
Value as_value(const Ref<>& module);

/// The tree of modules, as PyTorch prints it.
std::string to_string(const Module& module);
std::ostream& operator<<(std::ostream& out, const Module& module);
std::ostream& operator<<(std::ostream& out, const Ref<>& module);

}  // namespace rush::nn
