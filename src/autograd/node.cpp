#include "autograd/node.h"

#include <atomic>
#include <utility>

#include "base/context.h"
#include "base/parallel.h"

namespace rush::autograd {
namespace {

std::atomic<uint64_t> nodes_made;

}  // namespace

Node::Node(std::vector<Edge> inputs, size_t result_count)
    : inputs_(std::move(inputs)),
      result_count_(result_count),
      number_(nodes_made++),
      threads_(thread_count()),
      winograd_(context().winograd) {}

// Left to their own destructors, the nodes of a long tape would overflow the stack.
Node::~Node() {
  while (!inputs_.empty()) {
    const std::shared_ptr<Node> next = std::move(inputs_.back().node);
    inputs_.pop_back();
    if (next.use_count() != 1) continue;
    for (Edge& edge : next->inputs_) inputs_.push_back(std::move(edge));
    next->inputs_.clear();
  }
}

uint64_t Node::next_number() { return nodes_made; }

}  // namespace rush::autograd
