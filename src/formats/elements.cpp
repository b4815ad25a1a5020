#include "formats/elements.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"

namespace rush::io {

Tensor vector_over(Bytes bytes, DType dtype, std::endian order) {
  const int64_t count = bytes.size() / size_of(dtype);
  const int64_t word = size_of(dtype) / (is_complex(dtype) ? 2 : 1);
  // A storage may later be viewed as a wider dtype, so it gets the alignment of the widest.
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % alignof(double) == 0;
  if (!aligned || order != std::endian::native) bytes = Bytes::copy_of(bytes.view());
  if (order != std::endian::native) {
    for (int64_t i = 0; i + word <= bytes.size(); i += word) std::reverse(bytes.data() + i, bytes.data() + i + word);
  }
  if (dtype == DType::Bool) normalise_bools(bytes.data(), count);
  return {std::make_shared<Storage>(bytes.data(), bytes.size(), bytes.owner()), TensorType::contiguous(dtype, {count})};
}

Tensor tensor_over(const Bytes& bytes, DType dtype, const Dims& sizes, std::endian order) {
  TensorType type = TensorType::contiguous(dtype, sizes);
  const int64_t needed = checked_mul(extent(type), size_of(dtype));
  check<FileError>(needed == bytes.size(), "a {} tensor takes {} bytes, but the file has {} for it", type, needed,
                   bytes.size());
  return {vector_over(bytes, dtype, order).storage(), std::move(type)};
}

void normalise_bools(std::byte* data, int64_t size) {
  // Writing only where needed leaves mapped pages shared.
  std::replace_if(data, data + size, [](std::byte flag) { return flag > std::byte{1}; }, std::byte{1});
}

Bytes dense_bytes(const Tensor& tensor) {
  const Tensor dense = tensor.is_contiguous() ? tensor : tensor.dense_copy(tensor.dtype());
  auto* data = static_cast<std::byte*>(const_cast<void*>(dense.bytes()));
  return {std::shared_ptr<std::byte>(dense.storage(), data), dense.numel() * size_of(dense.dtype())};
}

Dims to_dims(const Value& items) {
  Dims dims;
  for (const Value& item : items.items()) dims.push_back(item.to_int());
  return dims;
}

}  // namespace rush::io
