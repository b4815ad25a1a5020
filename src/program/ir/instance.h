#pragma once

#include <memory>
#include <vector>

#include "base/function_ref.h"
#include "core/disposal.h"
#include "program/ir/class.h"
#include "rushlight/module/module.h"

namespace rush {
class Accelerator;
}

namespace rush::ir {

class Instance;

/// Compiles a scripted model again when what its types were inferred from changes.
class Retyper {
 public:
  virtual ~Retyper() = default;

  /// Makes the attribute's type fit the value, if its declaration allows that.
  virtual void before_assigning(Instance& self, const std::string& name, const Value& value) = 0;
  virtual void before_calling(Instance& self, std::string_view method, const Arguments& arguments) = 0;
};

/// What runs the modules of one model, and owns their code.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual Value call(Instance& self, std::string_view method, const Arguments& arguments) = 0;
  /// Keeps a function for as long as the rest of the code.
  virtual const Function& adopt(std::shared_ptr<const Function> function) = 0;

  std::shared_ptr<Retyper> retyper;  ///< Null unless the model was scripted from source.
  std::atomic<bool> has_warned_of_mode{false};
};

nn::Arity arity_of(const Function& method);

/// An object of a Class, with one slot for each field. A slot starts as None. It counts as a module if its class does.
class Instance final : public nn::Module {
 public:
  explicit Instance(std::shared_ptr<const Class> cls);
  Instance(const Instance&) = default;
  ~Instance() override { dispose(slots_); }

  /// The instance that `value` holds. Throws if it holds anything else.
  static Instance& of(const Value& value);
  /// The same, but null if it holds anything else.
  static Instance* find(const Value& value);
  std::shared_ptr<Instance> handle() { return std::static_pointer_cast<Instance>(shared_from_this()); }

  const std::shared_ptr<const Class>& cls() const { return cls_; }
  /// The method of that name. `forward` also answers for those of its forms that the class lacks.
  const Function* find_method(std::string_view name) const;
  /// Gives this instance a class of its own, with `method` added or in place of its namesake.
  void set_method(const Function& method);
  /// Likewise, with one more field.
  void add_field(Field field, Value value);
  /// Likewise, with any change that leaves the fields as they are.
  void edit_class(FunctionRef<void(Class&)> edit);

  /// Takes on another class. A field that both have keeps its value, and any other starts as None.
  void set_class(std::shared_ptr<const Class> cls);

  /// The slot of a field. The error for an unknown name lists the attributes that there are.
  size_t slot_of(std::string_view name) const;
  const std::vector<Value>& slots() const { return slots_; }
  void set(size_t slot, Value value);

  /// Plans read a state slot afresh on each call. They take the others as fixed for as long as `version()` stands.
  bool is_state(size_t slot) const { return is_state_[slot]; }
  void mark_state(size_t slot);

  /// Null while the model is being loaded, and for an object that is no module.
  std::shared_ptr<Executor> executor;
  /// Where a call that starts at this module runs. Null for the CPU.
  Accelerator* device = nullptr;

  const std::string& class_name() const override { return cls_->name; }
  bool is_module() const override { return cls_->is_module; }
  /// The fields, then the class constants.
  std::vector<std::string> attribute_names() const override;
  Value attr(std::string_view path) const override;
  void fields(nn::Fields& list) override;
  bool has_method(std::string_view name) const override { return find_method(name) != nullptr; }
  Value invoke(std::string_view method, const Arguments& arguments) override;
  nn::Arity arity() const override;
  bool is_training() const override;
  std::string extra_repr() const override { return {}; }

 private:
  std::shared_ptr<Module> copy() const override { return std::make_shared<Instance>(*this); }
  void set_training(bool mode) override;
  void assign(const nn::Member& member, const Value& value) override;
  void find_uses(const std::string& path, nn::Uses& uses) override;
  bool is_sealed() const override { return true; }

  std::shared_ptr<const Class> cls_;
  std::vector<Value> slots_;
  std::vector<bool> is_state_;
};

}  // namespace rush::ir
