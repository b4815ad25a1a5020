#include <algorithm>

#include "base/budget.h"
#include "core/value_types.h"
#include "ops/builtins/semantics.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Items = std::vector<Value>;
using Bound = std::optional<int64_t>;

List list_like(const List& source, Items items) { return typed_like(source, List(std::move(items))).list(); }

List concatenated(const List& a, const List& b) {
  Items items = a.items();
  items.reserve(check_allocatable(items.size() + b.items().size(), sizeof(Value)));
  items.insert(items.end(), b.items().begin(), b.items().end());
  return list_like(a, std::move(items));
}

List repeated(const List& list, int64_t times) {
  const size_t length = check_allocatable(checked_mul(list.items().size(), std::max<int64_t>(times, 0)), sizeof(Value));
  Items items;
  items.reserve(length);
  while (items.size() < length) items.insert(items.end(), list.items().begin(), list.items().end());
  return list_like(list, std::move(items));
}

List extend(const List& list, const List& other) {
  const size_t count = other.items().size();  // Taken first, because a list may be extended by itself.
  check_allocatable(list.items().size() + count, sizeof(Value));
  Items& items = list.edit();
  for (size_t i = 0; i < count; ++i) items.push_back(other.items()[i]);
  return list;
}

void insert(const List& list, int64_t index, const Value& item) {
  const int64_t size = list.items().size();
  Items& items = list.edit();
  items.insert(items.begin() + std::clamp<int64_t>(index < 0 ? index + size : index, 0, size), item);
}

Value pop_item(const List& list, int64_t index) {
  const int64_t position = position_in(list.items().size(), index);
  if (list.items().size() == 1) remember_type(list);
  Items& items = list.edit();
  Value item = std::move(items[position]);
  items.erase(items.begin() + position);
  return item;
}

auto same_as(const Value& wanted) {
  return [&wanted](const Value& item) { return is_same(item, wanted); };
}

int64_t index_of(const List& list, const Value& item) {
  const auto found = std::ranges::find_if(list.items(), same_as(item));
  if (found == list.items().end()) fail("{} isn't in the list", describe(item));
  return found - list.items().begin();
}

/// Stable, as Python's is. NaN goes last, since the sort is safe only with a true ordering.
List sorted(const List& list, bool reverse) {
  const auto is_nan = [](const Value& x) { return x.is_float() && !equal(x, x); };
  Items items = list.items();
  std::stable_sort(items.begin(), items.end(), [&](const Value& a, const Value& b) {
    return !is_nan(a) && (is_nan(b) || (reverse ? is_less(b, a) : is_less(a, b)));
  });
  return list_like(list, std::move(items));
}

/// The least or the greatest of some values, and the first of equals. A float among ints makes it a float.
template <bool kGreatest>
Value extreme(const Items& items) {
  check(!items.empty(), "the list is empty");
  const Value& best =
      *(kGreatest ? std::ranges::max_element(items, is_less) : std::ranges::min_element(items, is_less));
  return std::ranges::any_of(items, &Value::is_float) ? Value(best.to_float()) : best;
}

template <bool kGreatest>
void define_extreme(Definitions& ops, std::string_view name) {
  ops.composite(fmt::format("{}(Scalar|t[] a, Scalar|t[] b) -> t", name),
                [](const Value& a, const Value& b) { return extreme<kGreatest>({a, b}); });
  ops.composite(fmt::format("{}(t[] self) -> t", name),
                [](const Value& list) { return extreme<kGreatest>(list.items()); });
}

/// A schema has no word for a tuple of any length.
std::string short_tuple_type() {
  std::string items = "t";
  std::string type = "(t)";
  for (int length = 2; length <= 8; ++length) type += "|(" + items.append(", t") + ")";
  return type;
}

void define_edits(Definitions& ops) {
  // `Any` spares the check of each item that `t[]` costs, which would make a loop of appends quadratic.
  ops.edit("aten::append(Any self, t el) -> t[]", [](const List& list, const Value& item) {
    list.edit().push_back(item);
    return list;
  });
  ops.edit("aten::extend(t[](a!) self, t[] other) -> ()", [](const List& a, const List& b) { extend(a, b); });
  ops.edit("aten::add_(t[](a!) self, t[] b) -> t[]", extend);
  ops.edit("aten::mul_(t[](a!) l, int n) -> t[]", [](const List& list, int64_t times) {
    if (times <= 0) remember_type(list);
    list.edit() = repeated(list, times).items();
    return list;
  });
  ops.edit("aten::insert(t[](a!) self, int idx, t el) -> ()", insert);
  ops.edit("aten::pop(t[](a!) self, int idx=-1) -> t", pop_item);
  ops.edit("aten::Delete(t[](a!) self, int idx) -> ()", [](const List& list, int64_t index) { pop_item(list, index); });
  ops.edit("aten::clear(t[](a!) self) -> ()", [](const List& list) {
    remember_type(list);
    list.edit().clear();
  });
  ops.edit("aten::reverse(t[](a!) self) -> ()", [](const List& list) { std::ranges::reverse(list.edit()); });

  // These two may have to read tensors, which an edit can't.
  ops.composite("aten::remove(t[](a!) self, t el) -> ()",
                [](const List& list, const Value& item) { call<Value>("aten::Delete", list, index_of(list, item)); });
  ops.composite("aten::sort(t[](a!) self, bool reverse=False) -> ()", [](const List& list, bool reverse) {
    const List ordered = sorted(list, reverse);
    call<Value>("aten::clear", list);
    call<Value>("aten::extend", list, ordered);
  });
}

}  // namespace

void define_lists(Definitions& ops) {
  define_edits(ops);
  const auto copy = [](const List& list) { return list_like(list, list.items()); };
  ops.composite("aten::list(t[] l) -> t[]", copy);
  ops.composite("aten::copy(t[] self) -> t[]", copy);
  ops.composite("aten::Size(int[] sizes) -> int[]", copy);
  ops.composite("aten::add(t[] a, t[] b) -> t[]", concatenated);
  ops.composite("aten::mul(t[] l, int n) -> t[]", repeated);
  ops.composite("aten::mul(int n, t[] l) -> t[]",
                [](int64_t times, const List& list) { return repeated(list, times); });
  ops.composite("aten::sorted(t[] input) -> t[]", [](const List& list) { return sorted(list, false); });
  ops.composite("aten::select(t[] list, int idx) -> t", [](const Value& list, int64_t index) { return list[index]; });
  ops.composite(
      fmt::format("aten::slice(t[]|{} l, int? start=None, int? end=None, int step=1) -> t", short_tuple_type()),
      [](const Value& whole, Bound start, Bound end, int64_t step) -> Value {
        Items part = Slice(whole.items().size(), start, end, step).of(whole.items());
        return whole.is_list() ? Value(list_like(whole.list(), std::move(part))) : Value(Tuple(std::move(part)));
      });
  ops.composite("prim::rangelist(int n) -> int[]",
                [](int64_t n) { return Dims::range(check_allocatable(std::max<int64_t>(n, 0), sizeof(Value))); });

  // A tuple binds to `t[]` too.
  ops.composite("aten::eq(t[] a, t[] b) -> bool", is_same);
  ops.composite("aten::ne(t[] a, t[] b) -> bool", [](const Value& a, const Value& b) { return !is_same(a, b); });
  ops.composite("aten::__contains__(t[] l, t item) -> bool",
                [](const List& list, const Value& item) { return std::ranges::any_of(list.items(), same_as(item)); });
  ops.composite("aten::count(t[] self, t el) -> int",
                [](const List& list, const Value& item) { return std::ranges::count_if(list.items(), same_as(item)); });
  ops.composite("aten::index(t[] self, t el) -> int", index_of);

  ops.composite("aten::any(t[] self) -> bool",
                [](const List& list) { return std::ranges::any_of(list.items(), is_true); });
  ops.composite("aten::all(t[] self) -> bool",
                [](const List& list) { return std::ranges::all_of(list.items(), is_true); });
  ops.composite("aten::sum(Scalar[] self) -> Scalar", [](const List& list) {
    Value total = 0;
    for (const Value& item : list.items()) total = call<Value>("aten::add", total, item);
    return total;
  });
  define_extreme<false>(ops, "prim::min");
  define_extreme<true>(ops, "prim::max");
}

}  // namespace rush::ops
