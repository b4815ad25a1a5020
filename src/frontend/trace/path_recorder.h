#pragma once

#include <set>
#include <unordered_map>
#include <utility>

#include "base/context.h"
#include "core/storage.h"
#include "core/tracer.h"
#include "frontend/trace/mirror.h"
#include "frontend/trace/path.h"
#include "program/module/modes.h"

namespace rush::tracing {

/// Takes the tracer out of the context, so that the recorder's own work, and an operator's, goes unheard.
class Unheard {
 public:
  Unheard() : tracer_(std::exchange(context().tracer, nullptr)) {}
  ~Unheard() { context().tracer = tracer_; }
  Unheard(const Unheard&) = delete;
  Unheard& operator=(const Unheard&) = delete;

 private:
  Tracer* tracer_;
};

/// Writes down what this thread does with tensors, from its construction to `finish`.
class PathRecorder final : public Tracer, public nn::ModeListener, WriteObserver {
 public:
  /// `arguments` are by name, and no tensor is in them twice. The code is told that it runs in `modes`, or if that
  /// is null, in those that the mirrors are in.
  PathRecorder(Mirror& mirror, const Dict& arguments, const Modes* modes);
  Path finish(const Value& result);

  /// The one that the context holds. Throws if there is none.
  static PathRecorder& current();

  Value call_operator(std::string_view name, CallArguments arguments, Run run) override;
  Value call_module(const std::shared_ptr<Object>& module, CallArguments arguments, Run run) override;
  Value call_method(const std::shared_ptr<Object>& object, std::string_view method, CallArguments arguments,
                    Run run) override;
  void read(const Tensor& tensor, Fact fact, int64_t dim) override;
  bool read_mode(const nn::Module& module, bool own) override;
  bool takes_mode(const nn::Module& module, bool mode) override;

  // What `rushlight/jit/trace.h` offers front ends.
  Value symbol(std::string_view name, CallArguments arguments);
  Value value_of(const Value& given, bool guard, std::string_view why);
  void enter(const nn::Ref<>& module, const Value& arguments);
  void leave(const Value& result);
  void abandon() { is_abandoned_ = true; }
  bool is_abandoned() const { return is_abandoned_; }
  bool is_in_another_mode() const { return modes_ != nullptr; }

 private:
  /// A tensor that has an id. It is held so that no other takes its address.
  struct Known {
    Id id;
    Tensor tensor;
  };

  void before_write(Storage& storage) override;

  Id add(TracedValue operand);
  Id id_of(const Value& value, bool is_result = false);
  Id id_of_tensor(const Tensor& tensor);
  std::vector<Id> ids_of(std::span<const Value> values);
  std::vector<Id> tensor_ids(const Value& value);
  Id expression(std::string_view name, CallArguments arguments, Type type);
  Id compute(ir::Node node, std::vector<Id> inputs, Type type);
  Id compute_operator(std::string_view name, CallArguments arguments, const Value& result);
  void bind(const Tensor& tensor, Id id);
  void guard(std::vector<Id> subject, const Value& expected, const std::string& what);
  Value with_own_name(const Value& result, Id first_own) const;
  Value with_own_names(const Value& result) const;
  void take_result(Id id, const Value& result);
  void settle_expressions_on(Id tensor);
  void rely_on_mode(const std::string& path, bool mode);
  void forget_guards_if_modal();

  ContextScope scope_;
  WriteObserver* outer_observer_;
  Mirror& mirror_;
  const Modes* modes_;
  Path path_;
  std::unordered_map<const void*, Known> known_;
  std::set<const Storage*> storages_;  // Of the tensors that aren't constants.
  std::set<const Storage*> outside_;   // Of arguments and attributes.
  std::set<const Storage*> written_weights_;
  std::set<std::pair<Id, std::string>> guarded_;
  std::vector<std::string> modules_;  // Being called.
  std::set<size_t> modal_depths_;     // Of the calls among those that have read a mode.
  Flags assigned_;                    // By the code, in this run.
  bool is_abandoned_ = false;
};

}  // namespace rush::tracing
