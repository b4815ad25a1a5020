#include "compiler/dataflow/call_key.h"

#include <array>
#include <bit>

namespace rush::compiler {
namespace {

// Composites make their small tables and their wrapped numbers anew on each call.
constexpr int64_t kLargestLiteralInKey = 16 << 10;

template <typename T>
void append(std::string& key, const T& plain) {
  key.append(reinterpret_cast<const char*>(&plain), sizeof(plain));
}

void append_contents(std::string& key, const Storage& storage) {
  if (const DerivedConstant* derived = storage.derived_constant()) {
    append(key += 'd', derived->id);
  } else if (storage.is_symbolic()) {
    append(key += 'b', std::bit_cast<uintptr_t>(&storage));
  } else if (storage.is_weight() || storage.size() > kLargestLiteralInKey) {
    append(key += 'w', storage.contents_id());
  } else {
    append(key += 'l', storage.size());
    key.append(reinterpret_cast<const char*>(storage.data()), storage.size());
  }
}

}  // namespace

void append_to_key(std::string& key, const Value& argument) {
  key += static_cast<char>(argument.kind());
  if (argument.is_tensor()) {
    const Tensor& x = argument.tensor();
    append(key, std::array{static_cast<int64_t>(x.dtype()), x.dim(), x.offset()});
    for (const Dims* dims : {&x.sizes(), &x.strides()})
      key.append(reinterpret_cast<const char*>(dims->data()), dims->size() * sizeof(int64_t));
    append_contents(key, *x.storage());
  } else if (argument.is_sequence()) {
    append(key, argument.items().size());
    for (const Value& item : argument.items()) append_to_key(key, item);
  } else if (argument.is_int()) {
    append(key, argument.to_int());
  } else if (argument.is_number()) {
    append(key, argument.to_complex());
  } else if (!argument.is_none()) {
    key += repr(argument);
  }
}

void append_to_key(std::string& key, const ops::Operator& op, ops::Args args) {
  append(key, std::bit_cast<uintptr_t>(&op));
  for (const Value& arg : args) append_to_key(key, arg);
}

}  // namespace rush::compiler
