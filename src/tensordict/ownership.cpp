// Who keeps a node alive: the counts of references, and the cycles that share one, as edges come and go.

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "tensordict/components.h"
#include "tensordict/node.h"

namespace rush::tensordict {
namespace {

void add_parent(Counts& counts, const Node* parent, int64_t change) {
  counts.parents += change;
  counts.parent_sum += change * reinterpret_cast<uintptr_t>(parent);
}

void add_counts(Counts& total, const Counts& part) {
  total.references += part.references;
  total.parents += part.parents;
  total.parent_sum += part.parent_sum;
}

/// Edges from `parent` that were counted as coming from outside are now inside, or the reverse.
void count_inside(Node::Component& component, const Node* parent, int64_t change) {
  add_parent(component, parent, -change);
  component.references -= change;
  component.edges += change;
}

Node* only_parent(const Counts& counts) { return std::bit_cast<Node*>(counts.parent_sum.load()); }

}  // namespace

std::vector<Node*> Node::reachable(std::vector<Node*> starts) {
  std::unordered_set<const Node*> seen;
  std::erase_if(starts, [&](const Node* node) { return !seen.insert(node).second; });
  const auto reach = [&](const TensorDict& next) {
    if (next.node_ != nullptr && seen.insert(next.node_).second) starts.push_back(next.node_);
  };
  for (size_t done = 0; done < starts.size();) {
    const Node& node = *starts[done++];
    for (const Item& item : node.items) reach(item.child);
    if (node.lazy) std::ranges::for_each(node.lazy->bases, reach);
  }
  return starts;
}

void Node::group(const std::vector<Node*>& nodes) {
  std::unordered_map<const Node*, size_t> numbers;
  for (const Node* node : nodes) numbers.emplace(node, numbers.size());
  std::vector<std::vector<size_t>> successors(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Item& item : nodes[i]->items) {
      if (const auto found = numbers.find(item.child.node_); found != numbers.end())
        successors[i].push_back(found->second);
    }
  }
  for (const std::vector<size_t>& members : cyclic_components(successors)) {
    auto* component = new Component();
    for (const size_t member : members) nodes[member]->enter(component);
    for (const size_t member : members) {
      const auto is_inside = [&](size_t target) { return nodes[target]->component == component; };
      add_counts(*component, *nodes[member]);
      count_inside(*component, nodes[member], std::ranges::count_if(successors[member], is_inside));
    }
  }
}

std::vector<Node*> Node::dissolve(Component* component) {
  const std::unique_ptr<Component> owned(component);
  for (Node* member : owned->members) member->component = nullptr;
  return std::move(owned->members);
}

void Node::retain() {
  ++references;
  if (component != nullptr) ++component->references;
}

// A loop, since destructors that called each other would overflow the stack on a long chain.
void Node::release(Node* node) {
  std::vector<Node*> pending;
  while (true) {
    Component* const shared = node->component;
    const bool was_last = --node->references == 0;
    if (shared != nullptr && --shared->references == 0) {
      for (Node* member : dissolve(shared)) member->surrender(pending);
    } else if (shared == nullptr && was_last) {
      node->surrender(pending);
      delete node;
    }
    if (pending.empty()) return;
    node = pending.back();
    pending.pop_back();
  }
}

/// Hands over the references that its edges hold.
void Node::surrender(std::vector<Node*>& pending) {
  for (Item& item : items) {
    count_edge(item, -1);
    if (item.is_child()) pending.push_back(std::exchange(item.child.node_, nullptr));
  }
  if (!lazy) return;
  for (const TensorDict& base : lazy->bases) {
    count_parent(base.node_, -1);
    pending.emplace_back(base.node_)->retain();
  }
  lazy = nullptr;
}

void Node::count_parent(Node* child, int change) const {
  add_parent(*child, this, change);
  if (child->component == nullptr) return;
  add_parent(*child->component, this, change);
  if (child->component == component) count_inside(*component, this, change);
}

void Node::count_edge(const Item& item, int change) const {
  if (!item.is_child()) return;
  count_parent(item.child.node_, change);
  if (locked) item.child.node_->locked_parents += change;
}

// Climbs from here and descends from the start by turns, so it costs as much as the shorter of the two.
Node::Route Node::route_from(const Node* start) {
  std::vector<Node*> chain = {this};
  std::vector<std::pair<const Node*, size_t>> way_down = {{start, 0}};
  while (true) {
    const Node* top = chain.back();
    if (top == start || (top->component != nullptr && top->component == start->component))
      return {Route::Kind::One, std::move(chain)};
    const Counts& counts = top->component != nullptr ? static_cast<const Counts&>(*top->component) : *top;
    if (counts.parents == 0 || way_down.empty()) return {Route::Kind::None, {}};
    if (counts.parents > 1) return {Route::Kind::Unknown, {}};
    chain.push_back(only_parent(counts));

    auto& [below, next] = way_down.back();
    if (below == this || below->lazy) continue;
    if (next == below->items.size()) {
      way_down.pop_back();
    } else if (const Node* child = below->items[next++].child.node_) {
      way_down.emplace_back(child, 0);
    }
  }
}

void Node::enter(Component* host) {
  component = host;
  place_ = host->members.size();
  host->members.push_back(this);
}

/// Makes one component of a route, whose ends an edge has just joined. The largest on it takes in the others.
void Node::close(const std::vector<Node*>& chain) {
  const auto size = [](const Node* node) { return node->component != nullptr ? node->component->members.size() : 0; };
  Component* host = std::ranges::max(chain, {}, size)->component;
  if (host != nullptr && chain.size() == 1) return;
  if (host == nullptr) host = new Component();
  for (Node* node : chain) {
    if (node->component == nullptr) {
      add_counts(*host, *node);
      node->enter(host);
    } else if (node->component != host) {
      add_counts(*host, *node->component);
      host->edges += node->component->edges;
      for (Node* member : dissolve(node->component)) member->enter(host);
    }
    count_inside(*host, node, 1);
  }
}

/// Leaves its component, if it has no tie to it but with that one member. The rest then still lie on cycles together.
bool Node::leave_beside(const Node* neighbour) {
  if (parents > 1 || (parents == 1 && only_parent(*this) != neighbour)) return false;
  int64_t edges_back = 0;
  for (const Item& item : items) {
    if (!item.is_child() || item.child.node_->component != component) continue;
    if (item.child.node_ != neighbour) return false;
    ++edges_back;
  }
  if (parents == 1 && edges_back > 0) return false;
  Component& left = *std::exchange(component, nullptr);
  count_inside(left, this, -edges_back);
  left.edges -= parents;
  left.references -= references - parents;
  (left.members[place_] = left.members.back())->place_ = place_;
  left.members.pop_back();
  return true;
}

/// Follows the removal of an edge to a child in the same component.
void Node::open(Node* child) {
  Component* const shared = component;
  const bool stays_whole = child == this || child->leave_beside(this) || leave_beside(child);
  if (!stays_whole) return group(dissolve(shared));
  if (shared->edges == 0) dissolve(shared);
}

void Node::replace(size_t position, Item item) {
  // The old item lives to the end, and with it all of the cycle that it may have been part of.
  const Item old = std::exchange(items[position], {});
  count_edge(old, -1);
  if (old.is_child() && component != nullptr && old.child.node_->component == component) open(old.child.node_);

  Node* const child = item.child.node_;
  items[position] = std::move(item);
  if (child == nullptr) return;
  const Route route = route_from(child);
  count_edge(items[position], 1);
  if (route.kind == Route::Kind::One) close(route.chain);
  if (route.kind != Route::Kind::Unknown) return;
  const std::vector<Node*> below = reachable({child});
  if (std::ranges::count(below, this) == 0) return;
  for (Node* node : below) {
    if (node->component != nullptr) dissolve(node->component);
  }
  group(below);
}

}  // namespace rush::tensordict
