#include "rushlight/module/ref.h"

#include "base/check.h"
#include "core/format.h"
#include "program/module/access.h"
#include "program/module/tree.h"
#include "program/module/type_name.h"

namespace rush::nn {
namespace {

/// The name under which `owner` lists the child, if it does.
std::optional<std::string> listed_name(const Module* owner, const Ref<>* child) {
  for (Member& member : owner != nullptr ? owner->members() : std::vector<Member>()) {
    const auto* place = std::get_if<Ref<>*>(&member.place);
    if (place != nullptr && *place == child) return std::move(member.name);
  }
  return std::nullopt;
}

}  // namespace

Ref<>::Ref(const Module& module) : module_(module.weak_from_this().expired() ? module.copy() : module.self().ptr()) {}

Module& Ref<>::operator*() const {
  check(module_ != nullptr, "the handle holds no module");
  return *module_;
}

Value Ref<>::call(const Arguments& arguments) const { return (**this).call(arguments); }

Slot Ref<>::operator[](std::string_view path) const { return (**this)[path]; }

Slot Ref<>::operator[](int position) const {
  const Named<Ref<>> children = (**this).named_children();
  const int count = static_cast<int>(children.size());
  check(position >= -count && position < count, "{} has {} children, so none at position {}", module_->type_name(),
        count, position);
  return (**this)[children[position < 0 ? position + count : position].first];
}

void Ref<>::refuse_cast(const std::type_info& wanted) const {
  fail("the module is a {}, not a {}. Calling it works all the same; get() reaches what every module has",
       (**this).type_name(), unqualified(dotted_name(wanted)));
}

void Ref<>::rebind_child(const Ref& replacement) {
  const Module* owner = owner_of(this);
  std::optional<Edit> edit;
  if (owner != nullptr) edit.emplace(*owner, Reach::Own);
  // An owner that is still being constructed can't yet be asked for its members, but then the child is still empty.
  const std::optional<std::string> name = module_ ? listed_name(owner, this) : std::nullopt;
  if (replacement) check_replacement(owner, name.value_or("the child"), get(), replacement);
  module_ = replacement.module_;
  note_rearrangement();
}

Value Ref<>::call_child(const Arguments& arguments, std::atomic<bool>& known_to_be_listed) const {
  if (!known_to_be_listed.load(std::memory_order_relaxed)) {
    const Module* owner = owner_of(this);
    if (owner != nullptr && !listed_name(owner, this)) {
      fail("{} calls a {} that its fields() leaves out, and which would be neither trained nor saved. List it there",
           owner->type_name(), (**this).type_name());
    }
    known_to_be_listed.store(true, std::memory_order_relaxed);
  }
  try {
    return call(arguments);
  } catch (Error& error) {
    const Module* owner = owner_of(this);
    if (const std::optional<std::string> name = listed_name(owner, this)) {
      error.add_note(fmt::format("in module {}, called from {}.forward", *name, owner->type_name()));
    }
    throw;
  }
}

Slot::Slot(Module& root, std::string path)
    : Ref<>(root.get_submodule(path)), root_(root.self().ptr()), path_(std::move(path)) {}

Ref<> Slot::current() const { return root_->get_submodule(path_); }

Slot& Slot::replace(const Ref<>& module) {
  Ref<>::operator=(root_->replace_module(path_, module));
  return *this;
}

}  // namespace rush::nn
