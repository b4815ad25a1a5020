#include "binding/exchange.h"

namespace rush::python {
namespace {

// The parts of DLPack 1's binary interface that nanobind doesn't declare. Debian's DLPack predates them.

struct ManagedTensor {
  uint32_t major_version;
  uint32_t minor_version;
  void* manager;
  void (*deleter)(ManagedTensor*);
  uint64_t flags;
  nb::dlpack::dltensor layout;
};

struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  const void* older_api;
  void (*allocate)();
  int (*from_object)(void* object, ManagedTensor** result);
  void (*to_object)();
  void (*view_object)();
  int (*current_stream)(int device_type, int32_t device_index, void** stream);
};

constexpr uint64_t kReadOnlyFlag = 1;

const ExchangeApi* exchange_api_of(nb::handle type) {
  static PyObject* const kName = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  constexpr const char* kCapsuleName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, kName, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName) == 0) return nullptr;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
  return api->major_version == 1 ? api : nullptr;
}

}  // namespace

ExchangedArray exchange(nb::handle array) {
  const ExchangeApi* api = exchange_api_of(array.type());
  ManagedTensor* managed = nullptr;
  if (api == nullptr || api->from_object(array.ptr(), &managed) != 0) {
    PyErr_Clear();
    return {};
  }
  const auto release = [managed](const nb::dlpack::dltensor*) {
    const WithGil gil;  // The tensor may die on any thread.
    if (managed->deleter != nullptr) managed->deleter(managed);
  };
  ExchangedArray exchanged{{&managed->layout, release}, (managed->flags & kReadOnlyFlag) == 0};
  const auto [type, index] = managed->layout.device;
  if (type == nb::device::cuda::value && api->current_stream(type, index, &exchanged.stream) != 0)
    throw nb::python_error();
  return exchanged;
}

}  // namespace rush::python
