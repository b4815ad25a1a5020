#include <map>

#include "base/check.h"
#include "base/mutex.h"
#include "program/module/tree.h"
#include "rushlight/module/def.h"

namespace rush::nn {
namespace {

/// Where the living hand-written modules lie. A member has no other way to find the object that it is part of.
struct Extents {
  Mutex mutex;
  std::map<uintptr_t, std::pair<const Module*, size_t>> by_address;

  /// Never destroyed, since a module with static storage may outlive it.
  static Extents& all() {
    return made_once([] { return Extents(); });
  }
};

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

void add_extent(const Module* module, size_t size) {
  const std::lock_guard lock(Extents::all().mutex);
  Extents::all().by_address[address_of(module)] = {module, size};
}

}  // namespace

const Module* owner_of(const void* address) {
  const std::lock_guard lock(Extents::all().mutex);
  const auto& extents = Extents::all().by_address;
  const auto after = extents.upper_bound(address_of(address));
  if (after == extents.begin()) return nullptr;
  const auto [module, size] = std::prev(after)->second;
  if (address_of(address) >= address_of(module) + size) return nullptr;
  // With several bases, the object starts before its module does.
  return address_of(address) < address_of(dynamic_cast<const void*>(module)) + size ? module : nullptr;
}

namespace detail {

Handwritten::Handwritten(size_t size) : size_(size) { add_extent(this, size_); }
Handwritten::Handwritten(const Handwritten& other) : Module(other), size_(other.size_) { add_extent(this, size_); }

Handwritten::~Handwritten() {
  const std::lock_guard lock(Extents::all().mutex);
  Extents::all().by_address.erase(address_of(this));
}

void Handwritten::check_call(std::string_view method, const Arguments& arguments) const {
  if (!is_forward(method)) fail("{} has no method '{}'", type_name(), method);
  if (!arguments.keywords().empty()) {
    fail("{}.forward is written in C++, so it can't take '{}' by name", type_name(), arguments.keywords()[0]);
  }
  const auto [least, most] = arity();
  const size_t given = arguments.values().size();
  if (given < least || given > most) {
    fail("{}.forward takes {}{} argument{}, but got {}", type_name(), least < most ? fmt::format("{} to ", least) : "",
         most, most == 1 ? "" : "s", given);
  }
}

void Handwritten::refuse_copy() const {
  fail("{} can't be copied. It must derive from Def<{}> and have a copy constructor; or hold it with nn::make",
       type_name(), type_name());
}

}  // namespace detail
}  // namespace rush::nn
