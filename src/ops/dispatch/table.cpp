#include "ops/dispatch/table.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "base/context.h"
#include "core/borrowed_values.h"
#include "core/format.h"
#include "core/tracer.h"
#include "core/value_types.h"
#include "ops/dispatch/derived.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/overloads.h"
#include "ops/dispatch/taping.h"
#include "ops/quantized/forms.h"

namespace rush::ops {
namespace {

/// A call's arguments in the order of the overload's parameters, followed by any variadic ones.
class BoundCall {
 public:
  BoundCall(const Match<Operator>& match, CallArguments arguments)
      : bound_(std::max(match.overload->signature.parameters.size(), arguments.positional_count())) {
    const CallShape call{arguments.positional_count(), arguments.keywords};
    place(match.overload->signature, call, [&](const Parameter& parameter, size_t argument) {
      if (argument == kLeftOut) {
        bound_.push_back(*parameter.default_value);
      } else if (const Value& given = arguments.values[argument]; match.cost == 0) {
        bound_.push_back(given);
      } else {
        bound_.push_back(converted_.emplace_back(convert_argument(given, parameter.type, parameter.list_size)));
      }
      return true;
    });
    while (args().size() < call.positional) bound_.push_back(arguments.values[args().size()]);
  }

  Args args() const { return bound_.values(); }

 private:
  Values converted_;
  BorrowedValues bound_;
};

}  // namespace

size_t OperatorTable::NameHash::operator()(std::string_view name) const noexcept {
  uint64_t last = 0;
  if (name.size() < sizeof(last)) return std::hash<std::string_view>()(name);
  std::memcpy(&last, name.data() + name.size() - sizeof(last), sizeof(last));
  return last + name.size();
}

const std::vector<Operator>& OperatorTable::Overloads::get() const {
  if (is_made_.load(std::memory_order_acquire)) return made_;
  const std::lock_guard lock(making_);
  const ContextScope scope;
  context() = {};  // Default values outlive whichever model happens to ask first.
  while (made_.size() < makers.size()) made_.push_back(makers[made_.size()]());
  is_made_.store(true, std::memory_order_release);
  return made_;
}

void OperatorTable::add(Operator op) {
  const std::string name = op.name();
  add(name, [op = std::move(op)] { return op; });
}

void OperatorTable::add(std::string_view name, std::function<Operator()> make) {
  auto* kept_name = static_cast<char*>(memory_.allocate(name.size(), 1));
  std::ranges::copy(name, kept_name);
  overloads_.try_emplace({kept_name, name.size()}, memory_).first->second.makers.push_back(std::move(make));
}

void OperatorTable::alias(std::string_view name, std::string_view original) {
  const auto found = overloads_.find(original);
  check(found != overloads_.end(), "{} can't be an alias of {}, which isn't defined yet", name, original);
  for (const std::function<Operator()>& make : found->second.makers) {
    add(name, [make, name = std::string(name)] {
      Operator op = make();
      // Gradients, passes and back ends know an operator by its own name, so an alias passes the call on.
      if (op.kind == Operator::Kind::Primitive || (op.kind == Operator::Kind::Composite && !op.is_view)) {
        op.body = [original = make()](Args args) { return dispatch(original, args); };
        op.kind = Operator::Kind::Composite;
        op.prepare = nullptr;
      }
      op.schema.replace(0, op.name().size(), name);
      op.signature.name = name;
      return op;
    });
  }
}

bool OperatorTable::defines(std::string_view name) const {
  return overloads_.contains(name) || (base_ != nullptr && base_->defines(name));
}

bool OperatorTable::has(std::string_view name) const { return defines(name) || defines(derivation_of(name).base); }

std::vector<std::string> OperatorTable::schemas() const {
  std::vector<std::string> schemas;
  for (const auto& [name, overloads] : overloads_) {
    for (const Operator& op : overloads.get()) schemas.push_back(op.schema);
  }
  std::sort(schemas.begin(), schemas.end());
  return schemas;
}

Match<Operator> OperatorTable::choose(std::string_view name, CallArguments arguments) const {
  if (const auto found = overloads_.find(name); found != overloads_.end()) {
    const auto cost_of = [&](size_t argument, const Parameter& parameter, bool /*is_packed*/) {
      return cost_to_pass(arguments.values[argument], parameter.type, parameter.list_size, Leniency::Dispatch);
    };
    const Match<Operator> match = choose_overload<Caller::Graph>(
        found->second.get(), {arguments.positional_count(), arguments.keywords}, cost_of);
    if (match.overload != nullptr) return match;
  }
  return base_ != nullptr ? base_->choose(name, arguments) : Match<Operator>();
}

const Operator* OperatorTable::resolve(std::string_view name, CallArguments arguments,
                                       std::vector<Value>& bound) const {
  const Match<Operator> match = choose(name, arguments);
  if (match.overload == nullptr) return nullptr;
  const BoundCall call(match, arguments);
  bound.assign(call.args().begin(), call.args().end());
  return match.overload;
}

Value OperatorTable::call(std::string_view name, CallArguments arguments) const {
  if (Tracer* tracer = context().tracer) {
    return tracer->call_operator(name, arguments, [&] { return call(name, arguments); });
  }
  const Match<Operator> match = choose(name, arguments);
  const Operator* op = match.overload;
  if (op == nullptr) return call_derived(name, arguments);
  Value result = dispatch(*op, BoundCall(match, arguments).args());
  // An empty list has no items to show its type.
  if (result.is_list() && result.items().empty() && !result.declared_type() &&
      op->signature.result.kind == Type::Kind::List && !holds_any(op->signature.result))
    result.declare(std::make_shared<const Type>(op->signature.result));
  return result;
}

Value OperatorTable::call_derived(std::string_view name, CallArguments arguments) const {
  std::vector<Value> bound;
  const auto [base, form] = derivation_of(name);
  if (const Operator* op = resolve(base, arguments, bound)) {
    if (form == Derivation::Form::Copy && op->is_view) return copy_of_views(dispatch(*op, bound));
    if (form == Derivation::Form::InPlace && !bound.empty() && bound[0].is_tensor()) {
      if (!op->is_view && autograd::must_tape(bound)) return autograd::tape_in_place(*op, bound);
      if (op->body_in_place && !quantized_form(*op, bound)) return op->body_in_place(bound);
      return store_in_place(*op, bound[0].tensor(), dispatch(*op, bound).tensor());
    }
  }
  // The destinations of an `out=` form are the last keywords, one for each result.
  const std::span<const std::string> keywords = arguments.keywords;
  for (size_t count = 1; count <= keywords.size() && arguments.values.rbegin()[count - 1].is_tensor(); ++count) {
    const CallArguments inputs(arguments.values.first(arguments.values.size() - count),
                               keywords.first(keywords.size() - count));
    const Operator* op = resolve(name, inputs, bound);
    if (op == nullptr || (count == 1 ? keywords.back() != "out" : op->signature.result.arguments.size() != count))
      continue;
    return store_out(arguments.values.last(count), dispatch(*op, bound));
  }
  refuse(name, arguments);
}

void OperatorTable::refuse(std::string_view name, CallArguments arguments) const {
  check<UnsupportedError>(has(name), "the operator {} is unsupported", name);
  std::vector<std::string> given;
  for (size_t i = 0; i < arguments.values.size(); ++i) {
    const size_t positional = arguments.positional_count();
    given.push_back((i < positional ? "" : arguments.keywords[i - positional] + ": ") + describe(arguments.values[i]));
  }
  UnsupportedError error(fmt::format("these arguments are unsupported: ({})", join(given)));
  for (const OperatorTable* table = this; table != nullptr; table = table->base_) {
    const auto found = table->overloads_.find(defines(name) ? std::string(name) : derivation_of(name).base);
    if (found == table->overloads_.end()) continue;
    for (const Operator& op : found->second.get()) error.add_note("it takes " + op.schema);
  }
  throw UnsupportedError(error);
}

}  // namespace rush::ops
