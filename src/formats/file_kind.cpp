#include "formats/file_kind.h"

#include <algorithm>
#include <cctype>
#include <typeinfo>

#include "base/check.h"
#include "core/format.h"
#include "formats/npy.h"
#include "formats/zip_format.h"

namespace rush::io {
namespace {

bool has_at(std::string_view file, size_t offset, std::string_view magic) {
  return offset <= file.size() && file.substr(offset).starts_with(magic);
}

/// `torch.save` before PyTorch 1.6 began with a pickle of this number.
bool is_legacy_checkpoint(std::string_view file) {
  return file.starts_with('\x80') && file.substr(0, 32).find("\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != file.npos;
}

bool is_shard_index(std::string_view file) {
  const size_t start = file.find_first_not_of(" \t\r\n\xef\xbb\xbf");  // Blanks, and a byte order mark.
  return has_at(file, start, "{") && file.find("\"weight_map\"") != file.npos;
}

bool is_html(std::string_view file) {
  std::string start(file.substr(0, 256));
  std::transform(start.begin(), start.end(), start.begin(), [](unsigned char c) { return std::tolower(c); });
  return start.find("<!doctype html") != start.npos || start.find("<html") != start.npos;
}

/// A ModelProto starts with its small IR version, and goes on with a producer, a domain, a version or the graph.
bool is_onnx(std::string_view file) {
  return file.size() > 2 && file[0] == '\x08' && file[1] > 0 && file[1] < 32 &&
         std::string_view("\x12\x1a\x22\x28\x32\x3a").find(file[2]) != file.npos;
}

struct Verdict {
  std::string_view what;
  std::string_view advice;
};

Verdict judge(std::string_view file) {
  constexpr std::string_view kSaveAgain = "Save the PyTorch model with torch.jit.save or torch.export.save";
  constexpr std::string_view kUnpack = "Unpack it first";
  switch (kind_of(file)) {
    case FileKind::Zip:
      return {"a zip archive, as workbooks are too", "Unpack it, or save the sheet as CSV"};
    case FileKind::Npy:
      return {"a NumPy array", "Pass it to a model as an input"};
    case FileKind::Safetensors:
      return {"a safetensors file, which holds only tensors", "Read it with load_weights()"};
    case FileKind::LegacyCheckpoint:
      return {"a checkpoint from torch.save", "Read it with load_weights()"};
    case FileKind::ShardIndex:
      return {"the index of a sharded checkpoint", "Give its path to load_weights()"};
    default:
      break;
  }
  if (file.empty()) return {"empty", "If it was downloaded or copied, do that again"};
  if (file.starts_with("version https://git-lfs")) return {"a Git LFS pointer", "Fetch the file with `git lfs pull`"};
  if (is_html(file)) return {"an HTML page", "Download the file again, from a link to its raw contents"};
  if (has_at(file, 4, "PTMF")) return {"a flatbuffer for PyTorch's mobile interpreter", kSaveAgain};
  if (has_at(file, 4, "ET12")) return {"an ExecuTorch program", kSaveAgain};
  if (has_at(file, 4, "TFL3")) return {"a TensorFlow Lite file", kSaveAgain};
  if (file.starts_with("GGUF")) return {"a GGUF file", kSaveAgain};
  if (file.starts_with("\x89HDF")) return {"an HDF5 file", kSaveAgain};
  if (is_onnx(file)) return {"an ONNX file", kSaveAgain};
  if (file.starts_with("\x1f\x8b")) return {"a gzip file", kUnpack};
  if (has_at(file, 257, "ustar")) return {"a tar archive", kUnpack};
  if (file.size() > 1 && file[0] == '\x80' && file[1] >= 2 && file[1] <= 5) {
    return {"a plain Python pickle", "Save it with one of PyTorch's own functions"};
  }
  return {};
}

}  // namespace

FileKind kind_of(std::string_view file) {
  if (file.starts_with(zip::kLocalHeader) || file.starts_with(zip::kDirectoryEnd)) return FileKind::Zip;
  if (file.starts_with(kNpyMagic)) return FileKind::Npy;
  if (is_legacy_checkpoint(file)) return FileKind::LegacyCheckpoint;
  // The upper half of the header's 64-bit length, then the header's first byte.
  if (has_at(file, 4, std::string_view("\0\0\0\0{", 5))) return FileKind::Safetensors;
  return is_shard_index(file) ? FileKind::ShardIndex : FileKind::Other;
}

void refuse_file(std::string_view file, std::string_view wanted) {
  const auto [what, advice] = judge(file);
  check<FileError>(what.empty(), "it is {}, not {}. {}", what, wanted, advice);
  const auto hex = [](unsigned char byte) { return fmt::format("{:02x}", byte); };
  fail<FileError>("it is not {}: no known format starts with the bytes {}", wanted, join(file.substr(0, 8), hex, " "));
}

void reading_file(const std::string& path, FunctionRef<void()> read) {
  try {
    read();
  } catch (Error& error) {
    if (typeid(error) == typeid(Error)) fail<FileError>("{}: {}", path, error.what());
    error.name_subject(path);
    throw;
  }
}

}  // namespace rush::io
