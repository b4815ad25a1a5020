// Going over the entries by their paths.

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "tensordict/alignment.h"
#include "tensordict/stacks.h"

namespace rush {
namespace {

using tensordict::Alignment;

/// One entry, on the way from the root.
struct Stop {
  const NestedKey& path;
  size_t site;  ///< That holds it.
  Alignment::Edge edge;
  bool closes_cycle;  ///< It leads to a dict of a cycle that has been entered already.
};

/// Parents first. A shared child is entered under each of its paths, but a dict of a cycle only once.
void walk(const Alignment& all, bool nested, FunctionRef<void(const Stop&)> visit) {
  const std::vector<bool> cyclic = all.cyclic_sites();
  std::vector<bool> entered(cyclic.size());
  entered[0] = true;
  std::vector<std::pair<size_t, size_t>> way = {{0, 0}};  // Sites, and the next key of each.
  NestedKey path;
  while (!way.empty()) {
    const auto [site, position] = way.back();
    if (position == all.edges(site).size()) {
      way.pop_back();
      continue;
    }
    const Alignment::Edge edge = all.edges(site)[way.back().second++];
    path.parts.resize(way.size() - 1);
    path.parts.push_back(all.sites()[site].keys->names()[position]);
    const bool closes = !edge.is_leaf && cyclic[edge.target] && entered[edge.target];
    visit({path, site, edge, closes});
    if (edge.is_leaf || closes || !nested) continue;
    entered[edge.target] = true;
    way.emplace_back(edge.target, 0);
  }
}

/// Gives the dict that holds each listed entry, and the entry's path.
void list(const TensorDict& dict, bool nested, bool leaves_only,
          FunctionRef<void(const tensordict::Node&, const NestedKey&)> visit) {
  const auto offer = [&](const tensordict::Node& owner, const NestedKey& path) {
    if (!leaves_only || has_tensor(owner, path.parts.back())) visit(owner, path);
  };
  if (!nested) {
    const std::shared_ptr<const tensordict::KeyTable> keys = keys_of(*dict.node());
    for (const std::string& key : keys->names()) offer(*dict.node(), key);
    return;
  }
  const Alignment all(dict, Alignment::Ragged::CommonKeys);
  walk(all, nested, [&](const Stop& stop) { offer(*all.node(stop.site).node(), stop.path); });
}

std::string heading(const TensorDict& dict) {
  const tensordict::Lazy* lazy = dict.node()->lazy.get();
  const std::shared_ptr<const tensordict::Traits> traits = traits_of(*dict.node());
  std::string more;
  if (traits && !traits->names.empty()) more += ", names=" + repr(traits->names);
  if (traits && !traits->device.empty()) more += ", device=" + traits->device;
  const std::string type = dict.class_name();
  return fmt::format("{}(batch_size={}{}{}{})", type.empty() ? "TensorDict" : type.substr(type.rfind('.') + 1),
                     dict.batch_size(), more,
                     lazy == nullptr ? ""
                     : lazy->indices ? ", sub-view"
                                     : ", lazy stack",
                     dict.is_memmap()   ? ", memmap"
                     : dict.is_shared() ? ", shared"
                     : dict.is_locked() ? ", locked"
                                        : "");
}

std::string show_leaf(const Alignment& all, size_t leaf) {
  const tensordict::Item item = all.item(leaf);
  return item.is_tensor() ? describe(item.tensor.type()) : repr(item.value());
}

}  // namespace

TensorDict::Keys TensorDict::keys(bool include_nested, bool leaves_only) const {
  Keys paths;
  list(*this, include_nested, leaves_only,
       [&](const tensordict::Node&, const NestedKey& path) { paths.push_back(path); });
  return paths;
}

std::vector<std::pair<NestedKey, Value>> TensorDict::items(bool include_nested, bool leaves_only) const {
  std::vector<std::pair<NestedKey, Value>> entries;
  list(*this, include_nested, leaves_only, [&](const tensordict::Node& owner, const NestedKey& path) {
    entries.emplace_back(path, item_of(owner, path.parts.back()).value());
  });
  return entries;
}

std::vector<Value> TensorDict::values(bool include_nested, bool leaves_only) const {
  std::vector<Value> all;
  for (auto& [path, value] : items(include_nested, leaves_only)) all.push_back(std::move(value));
  return all;
}

std::optional<NestedKey> TensorDict::find_cycle() const {
  const Alignment all(*this);
  const std::vector<bool> cyclic = all.cyclic_sites();
  size_t site = std::ranges::find(cyclic, true) - cyclic.begin();
  if (site == cyclic.size()) return std::nullopt;
  NestedKey path = all.path_of_site(site);
  for (std::vector<bool> passed(cyclic.size()); !passed[site];) {
    passed[site] = true;
    const std::span<const Alignment::Edge> edges = all.edges(site);
    const auto next =
        std::ranges::find_if(edges, [&](const auto& edge) { return !edge.is_leaf && cyclic[edge.target]; });
    path.parts.push_back(all.sites()[site].keys->names()[next - edges.begin()]);
    site = next->target;
  }
  return path;
}

TensorDict TensorDict::flatten_keys(std::string_view separator) const {
  if (const std::optional<NestedKey> loop = find_cycle())
    fail("the keys can't be flattened, because the path {} is a loop", to_string(*loop));
  const Alignment all(*this);
  const auto stack = std::ranges::find_if(all.sites(), [](const auto& site) { return site.stack_dim >= 0; });
  if (stack != all.sites().end()) {
    const int64_t dim = stack->stack_dim;
    check<UnsupportedError>(dim < batch_dims(),
                            "the members of a lazy stack below differ, so its keys can't be flattened");
    std::vector<TensorDict> members = unbind(dim);
    for (TensorDict& member : members) member = member.flatten_keys(separator);
    return restacked(*node_, members, dim);
  }
  TensorDict flat(batch_size());
  flat.node_->traits = traits_of(*node_);
  if (flat.node_->traits) flat.set_class_name({});
  walk(all, true, [&](const Stop& stop) {
    if (!stop.edge.is_leaf) return;
    const std::string key = join(stop.path.parts, std::identity(), separator);
    if (flat.contains(key))
      fail<MissingKeyError>("flattening {} gives the key '{}', and so does another entry", to_string(stop.path), key);
    flat.node_->put(key, all.item(stop.edge.target));
  });
  tensordict::inherit_backing(flat, *this);
  return flat;
}

Dict TensorDict::to_dict() const {
  const Alignment all(*this, Alignment::Ragged::CommonKeys);
  const std::vector<Dict> dicts(all.sites().size());
  for (size_t site = 0; site < dicts.size(); ++site) {
    auto name = all.sites()[site].keys->names().begin();
    for (const auto& [is_leaf, target] : all.edges(site))
      dicts[site].set(*name++, is_leaf ? all.item(target).value() : dicts[target]);
  }
  return dicts[0];
}

std::string to_string(const TensorDict& dict) {
  constexpr size_t kLongest = 1 << 16;
  const Alignment all(dict);
  std::string text = heading(dict);
  walk(all, true, [&](const Stop& stop) {
    if (text.size() > kLongest) return;
    const size_t target = stop.edge.target;
    const std::string entry = stop.edge.is_leaf    ? show_leaf(all, target)
                              : !stop.closes_cycle ? heading(all.node(target))
                              : target == 0        ? "<the root>"
                                                   : "<the dict at " + to_string(all.path_of_site(target)) + ">";
    text += fmt::format("\n{:{}}{}: {}", "", 2 * stop.path.parts.size(), repr(stop.path.parts.back()), entry);
  });
  return text.size() > kLongest ? text + "\n  ..." : text;
}

}  // namespace rush
