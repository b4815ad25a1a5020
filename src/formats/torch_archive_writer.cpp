#include "formats/torch_archive_writer.h"

#include <fmt/format.h>

#include "formats/elements.h"

namespace rush::io {

void TorchArchiveWriter::add(std::string_view record, std::string_view contents) {
  // PyTorch names the folder after the file, which would make the bytes depend on the path.
  zip_.add(fmt::format("archive/{}", record), {contents});
}

void TorchArchiveWriter::add(const std::string& name, const Pickle& pickle) {
  add(name + ".pkl", pickle.bytes);
  for (size_t key = 0; key < pickle.storages.size(); ++key) {
    add(fmt::format("{}/{}", name, key), dense_bytes(pickle.storages[key]).view());
  }
}

void TorchArchiveWriter::commit(int64_t version) {
  add("byteorder", "little");
  add("version", fmt::format("{}\n", version));
  zip_.finish();
  file_.commit();
}

}  // namespace rush::io
