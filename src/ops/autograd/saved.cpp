#include "ops/autograd/saved.h"

#include <set>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/mutex.h"
#include "core/format.h"
#include "core/storage.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/ops/functions.h"

namespace rush::autograd {
namespace {

/// The saved tensors on each storage. Any thread may save a weight, so the storage can't keep the list itself.
class Holders {
 public:
  static Holders& all() {
    return made_once([] { return Holders(); });
  }

  void move(Saved* saved, const Tensor& from, const Tensor& to) {
    const std::lock_guard lock(mutex_);
    const bool is_new = !to.defined() || entries_.insert({to.storage().get(), saved}).second;
    if (from.defined() && is_new) entries_.erase({from.storage().get(), saved});
  }

  std::vector<Saved*> of(const Storage& storage) {
    const std::lock_guard lock(mutex_);
    std::vector<Saved*> found;
    for (auto next = entries_.lower_bound({&storage, nullptr}); next != entries_.end() && next->first == &storage;
         ++next) {
      found.push_back(next->second);
    }
    return found;
  }

 private:
  Mutex mutex_;
  std::set<std::pair<const Storage*, Saved*>> entries_;
};

Tensor copy_of(const Tensor& x) {
  const NoGrad no_grad;
  return clone(x);
}

}  // namespace

Saved::Saved(const Tensor& x, uint64_t grad_fn) : type_(x.type()), grad_fn_(grad_fn) { hold(x); }

Saved::Saved(const Saved& like, const Tensor& x, uint64_t grad_fn) : type_(like.type_), grad_fn_(grad_fn) { hold(x); }

Saved::~Saved() { Holders::all().move(this, tensor_, {}); }

void Saved::hold(const Tensor& x) {
  Tensor view = x.defined() ? Tensor(x.storage(), x.type(), x.offset()) : x;
  Holders::all().move(this, tensor_, view);  // Nothing may fail after this, or a constructor would leave it listed.
  writes_ = x.defined() ? x.storage()->writes() : 0;
  tensor_ = std::move(view);
}

Tensor Saved::if_intact() const { return is_intact() ? tensor_ : Tensor(); }

bool Saved::is_intact() const { return tensor_.defined() && tensor_.storage()->writes() == writes_; }

const Tensor& Saved::get(std::string_view name) const {
  check(is_intact(),
        "its {}, a {} tensor, was overwritten by an in-place operation after it was saved for the gradient. Clone it "
        "before changing it",
        name, type_);
  return tensor_;
}

void Saved::preserve(const Storage& storage, uint64_t first_node) {
  for (Saved* saved : Holders::all().of(storage)) {
    if (saved->grad_fn_ >= first_node) saved->hold(copy_of(saved->tensor_));
  }
}

void Saved::redirect(const Tensor& original, const Tensor& copy) {
  for (Saved* saved : Holders::all().of(*original.storage())) {
    if (saved->tensor_.type() == original.type() && saved->tensor_.offset() == original.offset()) saved->hold(copy);
  }
}

void Saved::drop_overwritten(const Storage& storage) {
  for (Saved* saved : Holders::all().of(storage)) saved->hold({});
}

void Saved::overlook_writes(const Storage& storage, uint64_t writes) {
  for (Saved* saved : Holders::all().of(storage)) {
    if (saved->writes_ == writes) saved->writes_ = storage.writes();
  }
}

}  // namespace rush::autograd
