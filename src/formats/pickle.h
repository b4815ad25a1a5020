#pragma once

#include <string>
#include <string_view>

#include "formats/binary.h"
#include "rushlight/core/value.h"

namespace rush::io {

/// The classes that a model's own code defines. Their names are qualified, and start with `__torch__.`.
class PickleClasses {
 public:
  /// An instance with no attribute set.
  virtual Value make_object(const std::string& class_name) = 0;
  virtual void set_state(const Value& object, const Value& state) = 0;
  virtual Value enum_member(const std::string& enum_name, const Value& value) = 0;

 protected:
  ~PickleClasses() = default;
};

/// Finds the storages that a pickle refers to.
class PickleStorages {
 public:
  /// A vector over a whole storage, which the pickle says has `count` elements. Each key is asked for once.
  virtual Tensor storage(const std::string& key, DType dtype, int64_t count) = 0;

 protected:
  ~PickleStorages() = default;
};

/// Reads one pickle of protocol 2 to 5, and leaves the cursor after it. Nothing that the pickle names is called: the
/// names in `pickle_globals.h` are built here, and any other is refused with an UnsupportedError. Inside a tensor
/// subclass it is kept as data instead. The result has no cycles and keeps to the `limits()`. Sets become lists, bytes
/// become strings and dtypes their numbers.
Value unpickle(Cursor& pickle, PickleStorages* storages = nullptr, PickleClasses* classes = nullptr);

}  // namespace rush::io
