#include "formats/safetensors.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/integers.h"
#include "core/format.h"
#include "formats/binary.h"
#include "formats/elements.h"
#include "formats/json.h"

namespace rush::io {
namespace {

constexpr std::string_view kMetadata = "__metadata__";
constexpr std::string_view kHeader = "the safetensors header";

constexpr std::pair<std::string_view, DType> kCodes[] = {
    {"BOOL", DType::Bool},   {"U8", DType::UInt8},    {"I8", DType::Int8},       {"I16", DType::Int16},
    {"I32", DType::Int32},   {"I64", DType::Int64},   {"F16", DType::Float16},   {"BF16", DType::BFloat16},
    {"F32", DType::Float32}, {"F64", DType::Float64}, {"C64", DType::Complex64},
};

DType dtype_of_code(std::string_view code) {
  for (const auto& [candidate, dtype] : kCodes) {
    if (candidate == code) return dtype;
  }
  fail<UnsupportedError>("the dtype {} is unsupported", code);
}

std::string_view code_of(DType dtype) {
  for (const auto& [code, candidate] : kCodes) {
    if (candidate == dtype) return code;
  }
  fail<UnsupportedError>("safetensors has no {}. Save a .npz file instead", dtype);
}

}  // namespace

NamedTensors read_safetensors(const Bytes& file) {
  Cursor cursor(file.view(), kHeader);
  const Value header = parse_json(cursor.take_counted<uint64_t>(), kHeader);
  const Bytes data = file.slice(cursor.position(), cursor.rest().size(), kHeader);

  NamedTensors tensors;
  int64_t unclaimed = data.size();
  for (const auto& [name, entry] : header.dict().entries()) {
    if (name.string() == kMetadata) continue;
    try {
      const uint64_t begin = entry["data_offsets"][0].to_int();
      const uint64_t end = entry["data_offsets"][1].to_int();
      const Bytes bytes = data.slice(begin, end - begin, "its data");
      // Tensors that overlap could have the same bytes copied any number of times.
      unclaimed -= bytes.size();
      check<FileError>(unclaimed >= 0, "its data overlaps that of another tensor");
      const DType dtype = dtype_of_code(entry["dtype"].string());
      tensors.emplace_back(name.string(), tensor_over(bytes, dtype, to_dims(entry["shape"])));
    } catch (Error& error) {
      error.name_subject("tensor " + repr(name));
      throw;
    }
  }
  return tensors;
}

Dict read_safetensors_metadata(const Bytes& file) {
  const Value header = parse_json(Cursor(file.view(), kHeader).take_counted<uint64_t>(), kHeader);
  const Value* metadata = header.dict().find(kMetadata);
  return metadata != nullptr && !metadata->is_none() ? metadata->dict() : Dict();
}

void write_safetensors(OutputFile& file, const NamedTensors& tensors,
                       const std::map<std::string, std::string>& metadata) {
  // The format allows no padding, so the widest elements go first to keep all of them aligned.
  std::vector<size_t> layout(tensors.size());
  std::iota(layout.begin(), layout.end(), 0);
  std::stable_sort(layout.begin(), layout.end(), [&](size_t a, size_t b) {
    return size_of(tensors[a].second.dtype()) > size_of(tensors[b].second.dtype());
  });

  std::vector<Value> entries(tensors.size());
  int64_t end = 0;
  for (const size_t i : layout) {
    const auto& [name, tensor] = tensors[i];
    check(name != kMetadata, "safetensors reserves the name {}", kMetadata);
    const int64_t begin = std::exchange(end, checked_add(end, checked_mul(tensor.numel(), size_of(tensor.dtype()))));
    entries[i] =
        Dict{{"dtype", code_of(tensor.dtype())}, {"shape", tensor.sizes()}, {"data_offsets", Dims{begin, end}}};
  }
  const Dict by_name;
  if (!metadata.empty()) by_name.set(kMetadata, metadata);
  for (size_t i = 0; i < tensors.size(); ++i) by_name.set(tensors[i].first, entries[i]);
  std::string header = to_json(by_name);
  header.resize(round_up(header.size(), 8), ' ');

  file.write(pack(uint64_t{header.size()}) + header);
  for (const size_t i : layout) file.write(dense_bytes(tensors[i].second).view());
}

}  // namespace rush::io
