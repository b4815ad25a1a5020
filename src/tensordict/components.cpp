#include "tensordict/components.h"

#include <algorithm>
#include <cstdint>

namespace rush::tensordict {

// Tarjan's algorithm. A vertex's number is its place on `open`, so one array serves for the numbers and the low links.
std::vector<std::vector<size_t>> cyclic_components(const std::vector<std::vector<size_t>>& successors) {
  struct Visit {
    size_t vertex;
    size_t number;
    size_t next_edge = 0;
  };
  constexpr size_t kDone = SIZE_MAX;
  constexpr size_t kUnseen = SIZE_MAX - 1;

  std::vector<std::vector<size_t>> components;
  std::vector<size_t> low(successors.size(), kUnseen);
  std::vector<size_t> open;
  std::vector<Visit> path;
  const auto enter = [&](size_t vertex) {
    path.push_back({vertex, low[vertex] = open.size()});
    open.push_back(vertex);
  };
  for (size_t root = 0; root < successors.size(); ++root) {
    if (low[root] == kUnseen) enter(root);
    while (!path.empty()) {
      const auto [vertex, number, edge] = path.back();
      const std::vector<size_t>& targets = successors[vertex];
      if (edge < targets.size() && low[targets[edge]] == kUnseen) {
        enter(targets[edge]);
      } else if (edge < targets.size()) {
        low[vertex] = std::min(low[vertex], low[targets[path.back().next_edge++]]);
      } else {
        path.pop_back();
        if (low[vertex] < number) continue;
        if (open.size() > number + 1 || std::ranges::count(targets, vertex) > 0)
          components.emplace_back(open.begin() + number, open.end());
        for (; open.size() > number; open.pop_back()) low[open.back()] = kDone;
      }
    }
  }
  return components;
}

}  // namespace rush::tensordict
