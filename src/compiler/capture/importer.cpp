#include "compiler/capture/importer.h"

#include <algorithm>
#include <functional>

#include "base/check.h"
#include "base/context.h"
#include "base/fork.h"
#include "base/watchdog.h"
#include "compiler/capture/plan_end.h"
#include "compiler/dataflow/dataflow.h"
#include "core/overlap.h"
#include "core/storage.h"
#include "ops/autograd/variable.h"
#include "program/module/tree.h"

namespace rush::compiler {
namespace {

// Guards are checked on every call, so past these limits interpreting is the cheaper way.
constexpr size_t kMostReads = 8192;
constexpr int kDeepest = 32;

/// A copy that stays as it is if the tensor is reshaped in place.
Tensor snapshot(const Tensor& x) { return {x.storage(), x.type(), x.offset()}; }

bool is_being_trained(const Tensor& x) { return context().grad_enabled && x.requires_grad(); }

[[noreturn]] void refuse_shared_container() { throw PlanEnd{"it changes a container that is also a module's"}; }

class ScalarInput final : public Object {
 public:
  const std::string& class_name() const override {
    return made_once([] { return std::string("number"); });
  }
  std::vector<std::string> attribute_names() const override { return {}; }
  Value attr(std::string_view name) const override { fail("a number has no attribute '{}'", name); }
};

}  // namespace

Importer::Importer(FoldingPolicy& policy) : policy_(policy) { guards_.grad_enabled = context().grad_enabled; }

/// A weight that is being trained is an input, so that an optimizer's step outdates no plan.
bool Importer::may_fold(const Tensor& x) const { return policy_.may_fold(*x.storage()) && !is_being_trained(x); }

/// Whether a value is made of nothing but scalars, weights to fold and containers that have never changed, or is a
/// module. Version counters are then all the guard that it needs.
bool Importer::is_fixed(const Value& value, int depth) const {
  if (value.identity() == nullptr) return true;
  if (nn::as_module(value) != nullptr) return depth == 0;
  if (value.is_tensor()) return may_fold(value.tensor());
  if (value.is_object() || depth == kDeepest) return false;
  if (!value.is_tuple() && (value.is_list() ? value.list().version() : value.dict().version()) != 0) return false;
  for (size_t i = 0; i < part_count(value); ++i) {
    if (!is_fixed(part_of(value, i), depth + 1)) return false;
    if (value.is_dict() && value.dict().entries()[i].first.identity() != nullptr) return false;
  }
  return true;
}

Value Importer::from_register(ir::Register r, const Value& value) {
  return import(value, {.from = Read::From::Source, .root = Source{nullptr, r}}, 0);
}

Value Importer::from_module(const Value& module, size_t slot) {
  const ir::Instance& instance = ir::Instance::of(module);
  const Value& value = instance.slots()[slot];
  if (!instance.is_state(slot) && is_fixed(value)) return take_as_fixed(value);
  const Source source{&instance, slot};
  if (const auto known = state_.find(source); known != state_.end()) return known->second;
  take_as_fixed(module);
  return state_[source] = import(value, {.from = Read::From::Source, .root = source}, 0);
}

Value Importer::from_layer(const nn::Module& layer, const std::string& name) {
  const std::optional<nn::Member> member = nn::find_member(layer, name);
  if (!member) return from_code(layer.attr(name));
  const Value value = member->get();
  guards_.settings.push_back({*member, nn::as_module(value) != nullptr ? nn::unowned(value) : value});
  return from_code(value);
}

Value Importer::from_code(const Value& value) {
  return is_fixed(value) ? take_as_fixed(value) : import(value, {.from = Read::From::Code, .constant = value}, 0);
}

Value Importer::import(const Value& value, Read read, int depth) {
  if (guards_.reads.size() == kMostReads || depth == kDeepest) throw PlanEnd{"it reads a very large container"};
  const size_t number = guards_.reads.size();
  const std::optional<Source>& root = guards_.reads.emplace_back(std::move(read)).root;
  found_.push_back(value);
  given_.push_back(value);
  if (root && policy_.dynamic_sources.contains(*root)) {
    if (!value.is_int() && !value.is_float()) refuse_dynamic_value();
    guards_.unspecialised.push_back(number);
    return import_scalar(number);
  }
  const auto expect = [&](Read::Test test, Value like) {
    guards_.reads[number].test = test;
    guards_.reads[number].like = std::move(like);
  };

  if (value.identity() == nullptr || nn::as_module(value) != nullptr) {
    expect(Read::Test::Equal, take_as_fixed(value));
    return guards_.reads[number].like;
  }
  if (value.is_tensor()) guards_.reads[number].tracking = tracking_of(value.tensor());
  if (value.is_tensor() && may_fold(value.tensor())) {
    expect(Read::Test::Weight, snapshot(value.tensor()));
    return take_as_fixed(value);
  }
  if (!value.is_tuple()) {
    const auto [first, is_new] = read_of_real_.emplace(value.identity(), number);
    if (!is_new) {
      if (given_[first->second].identity() == value.identity()) throw PlanEnd{"it reads a container that holds itself"};
      guards_.reads[number].earlier = first->second;
      expect(Read::Test::Repeat, {});
      return given_[first->second];
    }
    guards_.distinct.push_back(number);
  }
  Value placeholder = value.is_tensor() ? import_tensor(value.tensor(), number)
                                        : import_parts(value, number, depth).declare(value.declared_type());
  const bool is_weight = value.is_tensor() && value.tensor().storage()->is_weight();
  expect(is_weight ? Read::Test::AnyInput : value.is_tensor() ? Read::Test::Input : Read::Test::Structure, placeholder);
  if (is_weight && !is_being_trained(value.tensor())) guards_.unspecialised.push_back(number);
  read_of_placeholder_.emplace(placeholder.identity(), number);
  return given_[number] = std::move(placeholder);
}

Value Importer::import_scalar(size_t read) {
  has_scalar_inputs_ = true;
  guards_.reads[read].test = Read::Test::Scalar;
  guards_.reads[read].like = found_[read];
  given_[read] = std::shared_ptr<Object>(std::make_shared<ScalarInput>());
  read_of_placeholder_.emplace(given_[read].identity(), read);
  return given_[read];
}

bool Importer::is_scalar_input(const Value& value) {
  return value.is_object() && dynamic_cast<const ScalarInput*>(value.object().get()) != nullptr;
}

Value Importer::from_call(const std::string& name, std::span<const Value> arguments) {
  Read call{.from = Read::From::Call, .constant = name};
  Values examples;
  for (const Value& x : arguments) {
    const std::optional<size_t> read = is_scalar_input(x) ? read_behind(x) : std::nullopt;
    call.operands.push_back({read, read ? Value() : x});
    examples.push_back(read ? found_[*read] : x);
  }
  std::vector<Value> bound;
  const ops::Operator* overload = ops::OperatorTable::builtin().resolve(name, ops::Args(examples), bound);
  if (std::ranges::equal(bound, examples, {}, &Value::kind, &Value::kind)) call.overload = overload;
  const std::optional<size_t> read = guard_call(std::move(call));
  if (!read) refuse_dynamic_value();  // Other numbers may do, so this isn't a failure of the region.
  Value result = found_[*read];
  if (result.is_int() || result.is_float()) return import_scalar(*read);
  if (!result.is_tensor()) return result;
  guards_.reads[*read].test = Read::Test::Input;
  given_[*read] = guards_.reads[*read].like = import_tensor(result.tensor(), *read);
  read_of_placeholder_.emplace(given_[*read].identity(), *read);
  return given_[*read];
}

std::optional<size_t> Importer::guard_call(Read call) try {
  const Value result = make_call(call, [&](size_t read) -> const Value& { return found_[read]; });
  if (!result.is_tensor()) {
    call.test = Read::Test::Equal;
    call.like = result;
  }
  ++guards_.call_count;
  guards_.reads.push_back(std::move(call));
  found_.push_back(result);
  given_.push_back(result);
  return found_.size() - 1;
} catch (const Error&) {
  checkpoint();
  return std::nullopt;
}

Value Importer::import_tensor(const Tensor& tensor, size_t read) {
  for (const Guards::Written& target : guards_.written) require_separate(target.read, read);
  const Tensor placeholder = new_buffer(tensor.type());
  if (tensor.requires_grad()) {
    tensor.is_leaf() ? void(placeholder.requires_grad_())
                     : autograd::start_family(placeholder, {std::make_shared<autograd::GradFn>()});
  }
  input_of_storage_.emplace(placeholder.storage().get(), inputs_.size());
  guards_.inputs.push_back(read);
  return inputs_.emplace_back(placeholder);
}

Value Importer::import_parts(const Value& whole, size_t read, int depth) {
  std::vector<Value> parts;
  for (size_t i = 0; i < part_count(whole); ++i) {
    const Read part{.from = Read::From::Part, .parent = read, .index = i, .root = guards_.reads[read].root};
    parts.push_back(import(part_of(whole, i), part, depth + 1));
  }
  if (whole.is_tuple()) return Tuple(std::move(parts), whole.tuple().names());
  if (whole.is_list()) return List(std::move(parts));
  if (whole.is_dict()) {
    std::vector<Dict::Entry> entries = whole.dict().entries();
    for (size_t i = 0; i < entries.size(); ++i) {
      if (entries[i].first.identity() != nullptr) throw PlanEnd{"it reads a dict whose keys aren't scalars"};
      entries[i].second = std::move(parts[i]);
    }
    return Dict(std::move(entries));
  }
  const auto placeholder = std::make_shared<ir::Instance>(ir::Instance::of(whole).cls());
  for (size_t i = 0; i < parts.size(); ++i) placeholder->set(i, std::move(parts[i]));
  return std::shared_ptr<Object>(placeholder);
}

Value Importer::take_as_fixed(const Value& value) {
  if (const nn::Module* module = nn::as_module(value)) {
    watch(*module->version(), module->version(), /*is_structural=*/true);
    return nn::unowned(value);
  }
  if (value.is_tensor()) {
    const std::shared_ptr<Storage>& storage = value.tensor().storage();
    watch(storage->version(), storage, /*is_structural=*/false, storage.get());
    if (value.tensor().requires_grad()) watch(storage->invalidations(), storage, /*is_structural=*/true);
  } else if (value.identity() != nullptr && !value.is_object() && fixed_.insert(value.identity()).second) {
    const auto is_edited = [&](size_t read) { return found_[read].identity() == value.identity(); };
    if (std::ranges::any_of(guards_.edited, is_edited)) refuse_shared_container();
    if (!value.is_tuple())
      watch(value.is_list() ? value.list().version() : value.dict().version(), std::make_shared<Value>(value));
    for (size_t i = 0; i < part_count(value); ++i) take_as_fixed(part_of(value, i));
  }
  return value;
}

void Importer::watch(const uint64_t& counter, std::shared_ptr<const void> owner, bool is_structural,
                     const Storage* weight) {
  if (!counters_.insert(&counter).second) return;
  guards_.watches.push_back({&counter, counter, weight, is_structural});
  guards_.watched.push_back(std::move(owner));
}

std::optional<size_t> Importer::read_behind(const Value& value) const {
  const auto found = read_of_placeholder_.find(value.identity());
  return found == read_of_placeholder_.end() ? std::nullopt : std::optional(found->second);
}

bool Importer::is_outside(const Value& value) const {
  return read_of_placeholder_.contains(value.identity()) || fixed_.contains(value.identity());
}

std::optional<size_t> Importer::input_of(const Storage& storage) const {
  const auto found = input_of_storage_.find(&storage);
  return found == input_of_storage_.end() ? std::nullopt : std::optional(found->second);
}

void Importer::will_update(size_t input) {
  const size_t read = guards_.inputs[input];
  if (std::ranges::count(guards_.written, read, &Guards::Written::read) > 0) return;
  for (const size_t other : guards_.inputs) require_separate(read, other);
  const Storage& storage = *found_[read].tensor().storage();
  guards_.written.push_back({read, &storage});
  std::erase(guards_.unspecialised, read);
  if (storage.is_weight()) will_update(storage);
}

void Importer::will_update(const Storage& weight) {
  policy_.dynamic_weights.insert(&weight);
  has_folded_too_much_ = has_folded_too_much_ || counters_.contains(&weight.version());
}

void Importer::will_edit(size_t read) {
  if (std::ranges::count(guards_.edited, read) > 0) return;
  if (fixed_.contains(found_[read].identity())) refuse_shared_container();
  guards_.edited.push_back(read);
  guards_.reads[read].like = given_[read].map_items(std::identity());
}

void Importer::require_separate(size_t a, size_t b) const {
  if (a != b && overlap(found_[a].tensor(), found_[b].tensor())) {
    throw PlanEnd{"it uses two tensors that share memory, and one of them is written"};
  }
}

}  // namespace rush::compiler
