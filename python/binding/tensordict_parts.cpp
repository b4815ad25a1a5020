#include "binding/tensordict_parts.h"

#include "binding/arrays.h"
#include "binding/from_python.h"
#include "binding/to_python.h"

namespace rush::python {
namespace {

/// Nothing unless the source is a flat dict of tensors, which needs no copy in between.
std::optional<TensorDict> from_flat(nb::handle source, const Dims& batch) {
  if (!PyDict_Check(source.ptr())) return std::nullopt;
  TensorDict made(batch);
  NestedKey path("");
  for (const auto [key, item] : nb::borrow<nb::dict>(source)) {
    if (!PyUnicode_Check(key.ptr()) || !nb::isinstance<Tensor>(item)) return std::nullopt;
    path.parts[0] = from_str(key);
    made.set(path, *nb::inst_ptr<Tensor>(item));
  }
  return made;
}

/// Whether a NumPy array is of strings or other objects.
bool holds_objects(nb::handle array) { return from_str(array.attr("dtype").attr("kind")).find_first_of("OSU") == 0; }

}  // namespace

bool append_key(nb::handle key, NestedKey& path) {
  if (PyUnicode_Check(key.ptr())) return path.parts.push_back(from_str(key)), true;
  if (!PyTuple_Check(key.ptr()) || nb::len(key) == 0) return false;
  for (const nb::handle part : key) {
    if (!append_key(part, path)) return false;
  }
  return true;
}

NestedKey to_key(nb::handle key) {
  NestedKey path;
  if (!append_key(key, path)) throw Error("a key is a string or a tuple of them, not " + from_str(nb::repr(key)));
  return path;
}

TensorDict::Keys to_keys(nb::handle keys) {
  TensorDict::Keys paths;
  for (const nb::handle key : keys) paths.push_back(to_key(key));
  return paths;
}

nb::object from_key(const NestedKey& key) {
  if (key.parts.size() == 1) return to_str(key.parts[0]);
  return nb::tuple(to_python(key.parts));
}

Dims to_sizes(nb::handle sizes) {
  if (PyIndex_Check(sizes.ptr()) != 0 && !is_array(sizes)) return {nb::cast<int64_t>(sizes)};
  Dims dims;
  for (const nb::handle size : sizes) dims.push_back(nb::cast<int64_t>(nb::int_(size)));
  return dims;
}

EntrySource::EntrySource(nb::handle object) : value_(convert(object)) {
  while (!pending_.empty()) {
    const auto [from, to] = std::move(pending_.back());
    pending_.pop_back();
    for (const auto [key, item] : from)
      to.set(PyUnicode_Check(key.ptr()) ? Value(from_str(key)) : Tuple(Value(to_key(key).parts).items()),
             convert(item));
  }
}

EntrySource::~EntrySource() {
  for (const auto& [object, dict] : made_) dict.clear();
}

Value EntrySource::convert(nb::handle object) {
  if (nb::isinstance<Tensor>(object)) return *nb::inst_ptr<Tensor>(object);
  if (nb::isinstance<TensorDict>(object)) return *nb::inst_ptr<TensorDict>(object);
  if (PyDict_Check(object.ptr())) {
    const auto [entry, is_new] = made_.try_emplace(object.ptr());
    if (is_new) pending_.emplace_back(nb::borrow<nb::dict>(object), entry->second);
    return entry->second;
  }
  if (!is_array(object) || (object.type().is(imports().ndarray) && holds_objects(object))) {
    const nb::tuple entry(nb::module_::import_("rushlight._tensordict.conversion").attr("as_entry")(object));
    const Value value = any_from_python(entry[0]);
    return entry[1].is_none() ? value : NonTensorData{value, nb::cast<int64_t>(entry[1])};
  }
  Tensor& known = arrays_[object.ptr()];
  return known.defined() ? known : known = wrap_array(object).tensor;
}

TensorDict from_source(nb::handle source, nb::handle batch_size) {
  const Dims batch = batch_size.is_none() ? Dims() : to_sizes(batch_size);
  if (std::optional<TensorDict> flat = from_flat(source, batch)) return *std::move(flat);
  const EntrySource entry(source);
  const Value& given = entry.value();
  const std::optional<TensorDict> other = given.is_object() ? TensorDict::held_by(given) : std::nullopt;
  if (!other && !given.is_dict() && !source.is_none())
    throw Error("a TensorDict is made from a dict, not from " + describe(given));
  TensorDict made = other ? (other->stack_dim() ? other->apply([](auto x) { return x[0]; }) : other->clone(false))
                    : source.is_none() ? TensorDict(batch)
                                       : TensorDict(given.dict(), batch);
  if (other && !other->class_name().empty()) made.set_class_name({});
  if (other && !batch_size.is_none()) made.set_batch_size(batch);
  return made;
}

}  // namespace rush::python
