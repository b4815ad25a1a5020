#include "rushlight/io/tensor_files.h"

#include <set>

#include "base/budget.h"
#include "base/check.h"
#include "base/settings.h"
#include "formats/csv.h"
#include "formats/elements.h"
#include "formats/file_kind.h"
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "formats/zip_reader.h"
#include "formats/zip_writer.h"

namespace rush {
namespace {

constexpr std::string_view kNpy = ".npy";

NamedTensors read_npz(const io::ZipReader& zip) {
  NamedTensors tensors;
  for (const io::ZipReader::Entry& entry : zip.entries()) {
    check<FileError>(!entry.name.ends_with("/data.pkl"),
                     "it is a PyTorch archive, not a file of arrays. Read it with load() or load_weights()");
    check<FileError>(entry.name.ends_with(kNpy), "it is a zip archive but not a .npz file, as it holds {}", entry.name);
    const Bytes array = zip.read(entry);
    try {
      tensors.emplace_back(entry.name.substr(0, entry.name.size() - kNpy.size()), io::read_npy(array));
    } catch (Error& error) {
      error.name_subject(entry.name);
      throw;
    }
  }
  return tensors;
}

NamedTensors read_tensors(const Bytes& file) {
  switch (io::kind_of(file.view())) {
    case io::FileKind::Npy:
      return {{"", io::read_npy(file)}};
    case io::FileKind::Zip:
      return read_npz(io::ZipReader(file));
    case io::FileKind::Safetensors:
      return io::read_safetensors(file);
    default:
      io::refuse_file(file.view(), "a .npy, .npz or .safetensors file");
  }
}

void write_npy(OutputFile& file, const NamedTensors& tensors) {
  check(tensors.size() == 1, "a .npy file holds one tensor, but there are {}. Save a .npz file", tensors.size());
  file.write(io::npy_header(tensors[0].second.type()));
  file.write(io::dense_bytes(tensors[0].second).view());
}

void write_npz(OutputFile& file, const NamedTensors& tensors) {
  io::ZipWriter zip(file);
  for (const auto& [name, tensor] : tensors) {
    zip.add(name + std::string(kNpy), {io::npy_header(tensor.type()), io::dense_bytes(tensor).view()});
  }
  zip.finish();
}

auto writer_for(std::string_view path) {
  if (path.ends_with(kNpy)) return write_npy;
  if (path.ends_with(".npz")) return write_npz;
  check(path.ends_with(".safetensors"), "the name must end in .npy, .npz or .safetensors, which picks the format");
  return +[](OutputFile& file, const NamedTensors& tensors) { io::write_safetensors(file, tensors); };
}

}  // namespace

NamedTensors load_tensors(const std::string& path, const Limits& limits) {
  const LimitScope scope(limits);
  NamedTensors tensors;
  io::reading_file(path, [&] { tensors = read_tensors(map_file(path)); });
  return tensors;
}

Tensor load_csv(const std::string& path, DType dtype) {
  io::CsvReading table;
  io::reading_file(path, [&] {
    const Bytes file = map_file(path);
    if (io::kind_of(file.view()) != io::FileKind::Other) io::refuse_file(file.view(), "a table in text");
    table = io::read_csv(file.view(), dtype);
  });
  for (const std::string& remark : table.remarks) warn(fmt::format("{}: {}", path, remark));
  return table.samples;
}

void save_tensors(const std::string& path, const NamedTensors& tensors) try {
  const auto write = writer_for(path);
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : tensors) {
    check(names.insert(name).second, "two tensors are named '{}'", name);
    check(tensor.defined(), "the tensor '{}' is undefined", name);
  }
  OutputFile file(path);
  write(file, tensors);
  file.commit();
} catch (Error& error) {
  error.name_subject(path);
  throw;
}

}  // namespace rush
