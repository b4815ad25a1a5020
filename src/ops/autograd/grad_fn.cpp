#include "ops/autograd/grad_fn.h"

#include <atomic>
#include <utility>

#include "base/context.h"
#include "base/parallel.h"
#include "base/try_push_back.h"

namespace rush::autograd {
namespace {

std::atomic<uint64_t> grad_fns_made;

}  // namespace

GradFn::GradFn(std::vector<Edge> inputs, size_t result_count)
    : inputs_(std::move(inputs)),
      result_count_(result_count),
      number_(grad_fns_made++),
      threads_(thread_count()),
      winograd_(context().winograd),
      tf32_(context().tf32) {}

// Left to their own destructors, the grad_fns of a long tape would overflow the stack.
GradFn::~GradFn() {
  while (!inputs_.empty()) {
    const std::shared_ptr<GradFn> next = std::move(inputs_.back().grad_fn);
    inputs_.pop_back();
    if (next.use_count() != 1) continue;
    for (Edge& edge : next->inputs_) try_push_back(inputs_, std::move(edge));
    next->inputs_.clear();
  }
}

uint64_t GradFn::next_number() { return grad_fns_made; }

}  // namespace rush::autograd
