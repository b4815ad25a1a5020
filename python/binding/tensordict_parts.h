#pragma once

#include <unordered_map>
#include <vector>

#include "binding/runtime.h"
#include "rushlight/tensordict/tensordict.h"

// Keys, batch sizes and entries, as Python gives them.

namespace rush::python {

/// A key is a string, or tuples of strings nested in any way. False for anything else.
bool append_key(nb::handle key, NestedKey& path);
NestedKey to_key(nb::handle key);
TensorDict::Keys to_keys(nb::handle keys);
nb::object from_key(const NestedKey& key);

/// One int, or a sequence of them.
Dims to_sizes(nb::handle sizes);

/// What is to become an entry. Python's dicts may contain themselves, so their copies are emptied at the end.
class EntrySource {
 public:
  explicit EntrySource(nb::handle object);
  ~EntrySource();
  EntrySource(const EntrySource&) = delete;
  EntrySource& operator=(const EntrySource&) = delete;

  const Value& value() const { return value_; }

 private:
  Value convert(nb::handle object);

  std::unordered_map<PyObject*, Dict> made_;
  std::unordered_map<PyObject*, Tensor> arrays_;
  std::vector<std::pair<nb::dict, Dict>> pending_;
  Value value_;
};

/// What `TensorDict(source, batch_size)` makes.
TensorDict from_source(nb::handle source, nb::handle batch_size);

}  // namespace rush::python
