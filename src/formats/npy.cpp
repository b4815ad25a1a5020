#include "formats/npy.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/integers.h"
#include "core/format.h"
#include "formats/binary.h"
#include "formats/elements.h"

namespace rush::io {
namespace {

constexpr std::pair<std::string_view, DType> kNumpyCodes[] = {
    {"b1", DType::Bool},    {"u1", DType::UInt8},     {"i1", DType::Int8},        {"i2", DType::Int16},
    {"i4", DType::Int32},   {"i8", DType::Int64},     {"f2", DType::Float16},     {"f4", DType::Float32},
    {"f8", DType::Float64}, {"c8", DType::Complex64}, {"c16", DType::Complex128},
};

/// The header is a Python dict with three known keys. This gives the text from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of("'\": ", std::min(header.find(key), header.size()) + key.size());
  check<FileError>(start != header.npos, "the .npy header is damaged: it has no '{}'", key);
  return header.substr(start);
}

DType parse_dtype(std::string_view descr) {
  check<UnsupportedError>(!descr.starts_with('['), "it holds a structured array. Save each field as an array");
  const std::string_view code = descr.substr(1, descr.find_first_of("'\"") - 1);
  for (const auto& [candidate, dtype] : kNumpyCodes) {
    if (candidate == code) return dtype;
  }
  fail<UnsupportedError>(
      "NumPy's dtype '{}' is unsupported. Convert the array to bool, uint8, or a signed, float or complex dtype", code);
}

Dims parse_shape(std::string_view text) {
  check<FileError>(text.starts_with('(') && text.find(')') != text.npos, "the .npy header's shape is not a tuple");
  const std::string_view shape = text.substr(0, text.find(')') + 1);
  Dims sizes;
  // Python 2 wrote an L after long integers.
  for (size_t at = 1; shape[at = shape.find_first_not_of(", L", at)] != ')';) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(&shape[at], &shape.back(), size);
    check<FileError>(error == std::errc() && size >= 0, "the .npy header has the impossible shape {}", shape);
    sizes.push_back(size);
    at = end - shape.data();
  }
  return sizes;
}

Dims reversed(Dims dims) {
  std::reverse(dims.begin(), dims.end());
  return dims;
}

}  // namespace

Tensor read_npy(const Bytes& file) {
  Cursor cursor(file.view(), "the .npy header");
  check<FileError>(cursor.take(kNpyMagic.size()) == kNpyMagic, "it is not a .npy array");
  const int version = cursor.read<uint8_t>();
  check<UnsupportedError>(version >= 1 && version <= 3, "version {} of the .npy format is unsupported", version);
  cursor.skip(1);
  const std::string_view header = version == 1 ? cursor.take_counted<uint16_t>() : cursor.take_counted<uint32_t>();

  const std::string_view descr = value_of(header, "descr");
  const DType dtype = parse_dtype(descr);
  const std::endian order = descr.starts_with('>') ? std::endian::big : std::endian::little;
  const Dims sizes = parse_shape(value_of(header, "shape"));
  const Bytes elements = file.slice(cursor.position(), checked_mul(sizes.product(), size_of(dtype)), "the array");

  // Arrays are copied, because scripts commonly overwrite them in place, which would pull a mapping from under us.
  if (!value_of(header, "fortran_order").starts_with("True")) {
    return tensor_over(elements, dtype, sizes, order).dense_copy(dtype);
  }
  const Tensor transposed = tensor_over(elements, dtype, reversed(sizes), order);
  return transposed.view_at(sizes, reversed(transposed.strides()), 0).dense_copy(dtype);
}

std::string npy_header(const TensorType& type) {
  const auto* code = std::find_if(std::begin(kNumpyCodes), std::end(kNumpyCodes),
                                  [&](const auto& entry) { return entry.second == type.dtype; });
  check<UnsupportedError>(code != std::end(kNumpyCodes), "NumPy has no {}. Save a .safetensors file instead",
                          type.dtype);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", size_of(type.dtype) > 1 ? '<' : '|',
                  code->first, join(type.sizes, [](int64_t size) { return std::to_string(size); }),
                  type.sizes.size() == 1 ? "," : "");

  // The elements start at a multiple of 64 bytes.
  constexpr int64_t kPreamble = kNpyMagic.size() + 4;
  header.resize(round_up(kPreamble + header.size() + 1, 64) - kPreamble, ' ');
  header.back() = '\n';
  check<UnsupportedError>(header.size() <= 0xffff, "{} dimensions are too many for NumPy", type.sizes.size());
  return std::string(kNpyMagic) + pack(uint8_t{1}, uint8_t{0}, static_cast<uint16_t>(header.size())) + header;
}

}  // namespace rush::io
