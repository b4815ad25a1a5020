#pragma once

#include <mutex>
#include <new>

#include "rushlight/base/error.h"
#include "rushlight/core/value.h"
#include "rushlight/libtorch/ivalue.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/indexing.h"

// What crosses between the stand-in and the library: tensors, types, devices and errors.

namespace rush::libtorch {

/// Throws if the tensor is undefined.
const rush::Tensor& own(const Tensor& tensor);
std::vector<rush::Tensor> own(TensorList tensors);
DType own(ScalarType type);
inline rush::Device own(const Device& device) { return {device.str()}; }
Value own(const Scalar& scalar);
Scalar scalar_of(const Value& number);

/// Runs a piece of the library under the program's default dtype, and throws libtorch's errors in place of its own.
template <typename Body>
decltype(auto) guarded(const Body& body) {
  try {
    rush::set_default_dtype(own(get_default_dtype_as_scalartype()));
    return body();
  } catch (const IndexingError& error) {
    throw IndexError(error.what());
  } catch (const UnsupportedError& error) {
    throw NotImplementedError(error.what());
  } catch (const rush::Error& error) {
    throw Error(error.what());
  }
}

namespace detail {

/// The containers that were read from a list, a dict or a module. In libtorch a reference into one of these, as from
/// `list.get(0).toTuple()->elements()`, lasts as long as its owner, so the owner keeps them.
class Parts {
 public:
  IValue at(const std::string& place, const Value& value);

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, IValue> kept_;
};

}  // namespace detail

/// A file that is removed with this object, for what the library writes only to a path.
class ScratchFile {
 public:
  ScratchFile();
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  std::string path() const { return folder_ + "/archive.pt"; }
  void copy_to(std::ostream& out) const;

 private:
  std::string folder_;
};

}  // namespace rush::libtorch
