// What cycle safety costs: a TensorDict beside a tree that is walked by plain recursion.

#include <fmt/format.h>
#include <rushlight/rushlight.h>

#include <chrono>

namespace {

using rush::Tensor;
using rush::TensorDict;

struct Tree {
  std::string key;
  Tensor leaf;
  std::vector<Tree> children;
};

Tree make_tree(int depth, int leaves, int branches, const std::string& key = "") {
  Tree tree{key};
  for (int i = 0; i < leaves; ++i) tree.children.push_back({fmt::format("x{}", i), rush::ones({3, 4})});
  for (int i = 0; depth > 0 && i < branches; ++i) {
    tree.children.push_back(make_tree(depth - 1, leaves, branches, fmt::format("d{}", i)));
  }
  return tree;
}

TensorDict as_dict(const Tree& tree) {
  TensorDict dict(rush::Dims{3});
  for (const Tree& child : tree.children)
    dict.set(child.key, child.leaf.defined() ? rush::Value(child.leaf) : as_dict(child));
  return dict;
}

Tensor first_row(const Tensor& x) { return x.view_at({4}, {1}, x.offset()); }

Tree first_rows(const Tree& tree) {
  if (tree.leaf.defined()) return {tree.key, first_row(tree.leaf)};
  Tree result{tree.key};
  result.children.reserve(tree.children.size());
  for (const Tree& child : tree.children) result.children.push_back(first_rows(child));
  return result;
}

double microseconds(const std::function<void()>& call) {
  constexpr int kCalls = 2000;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kCalls; ++i) call();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kCalls;
}

void compare(const char* name, const Tree& tree) {
  const TensorDict dict = as_dict(tree);
  double plain = 1e9;
  double safe = 1e9;
  for (int round = 0; round < 7; ++round) {
    plain = std::min(plain, microseconds([&] { first_rows(tree); }));
    safe = std::min(safe, microseconds([&] { dict.apply([](auto x) { return first_row(x[0]); }, {}, rush::Dims{}); }));
  }
  fmt::print("| {} | {:.1f} µs | {:.1f} µs | {:.2f}x |\n", name, plain, safe, safe / plain);
}

}  // namespace

int main() try {
  fmt::print("| A view of each leaf | Plain recursion | TensorDict | Cost |\n|---|--:|--:|--:|\n");
  compare("100 leaves", make_tree(0, 100, 0));
  compare("A chain 19 deep", make_tree(19, 1, 1));
  compare("40 dicts of 3 leaves", make_tree(3, 3, 3));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
