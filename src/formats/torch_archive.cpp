#include "formats/torch_archive.h"

#include <algorithm>
#include <optional>
#include <span>

#include "core/format.h"
#include "formats/elements.h"

namespace rush::io {
namespace {

using Entry = ZipReader::Entry;

/// The outermost folder with a record that marks one of the formats. An archive that was unzipped and zipped again
/// may have gained a folder or lost its own, and holds its entries in any order.
std::optional<std::string_view> find_root(const ZipReader& zip) {
  constexpr std::string_view kMarks[] = {"data.pkl", "archive_format", "model.json",
                                         "serialized_exported_program.json"};
  std::optional<std::string_view> root;
  for (const Entry& entry : zip.entries()) {
    const size_t base = entry.name.rfind('/') + 1;
    const bool marks = std::find(std::begin(kMarks), std::end(kMarks), entry.name.substr(base)) != std::end(kMarks);
    if (marks && (!root || base < root->size())) root = entry.name.substr(0, base);
  }
  return root;
}

[[noreturn]] void refuse_zip(const ZipReader& zip, std::string_view wanted) {
  const std::vector<Entry>& entries = zip.entries();
  check<FileError>(!entries.empty(), "it is an empty zip archive, not {}", wanted);
  check<FileError>(!entries[0].name.ends_with(".npy"), "it is a .npz file of NumPy arrays, not {}", wanted);
  const std::span shown(entries.data(), std::min<size_t>(entries.size(), 3));
  fail<FileError>("it is a zip archive of {}{}, not {}. If the file that you want is in it, unpack it first",
                  join(shown, [](const Entry& entry) { return entry.name; }),
                  shown.size() < entries.size() ? " and more" : "", wanted);
}

class FolderStorages final : public PickleStorages {
 public:
  FolderStorages(const TorchArchive& archive, std::string folder) : archive_(archive), folder_(std::move(folder)) {}

  // Each tensor is checked against the record's real size, so the stated one isn't needed.
  Tensor storage(const std::string& key, DType dtype, int64_t /*count*/) override {
    return archive_.elements(folder_ + key, dtype);
  }

 private:
  const TorchArchive& archive_;
  std::string folder_;
};

}  // namespace

TorchArchive::TorchArchive(Bytes file, std::string_view wanted) : zip_(std::move(file)) {
  const std::optional<std::string_view> root = find_root(zip_);
  if (!root) refuse_zip(zip_, wanted);
  root_ = *root;
  if (!has("byteorder")) return;
  const Bytes order = read("byteorder");
  check<FileError>(order.view() == "little" || order.view() == "big", "its byte order is neither little nor big");
  if (order.view() == "big") order_ = std::endian::big;
}

const Entry* TorchArchive::find(std::string_view record) const { return zip_.find(std::string(root_).append(record)); }

const Entry& TorchArchive::at(std::string_view record) const {
  const Entry* entry = find(record);
  check<FileError>(entry != nullptr, "its record {} is missing", record);
  return *entry;
}

std::vector<std::string> TorchArchive::list(std::string_view folder) const {
  const std::string prefix = std::string(root_).append(folder);
  std::vector<std::string> names;
  for (const Entry& entry : zip_.entries()) {
    if (entry.name.starts_with(prefix)) names.emplace_back(entry.name.substr(prefix.size()));
  }
  return names;
}

Bytes TorchArchive::read(std::string_view record) const { return zip_.read(at(record)); }

std::map<std::string, std::string> TorchArchive::read_all(const std::string& folder) const {
  std::map<std::string, std::string> records;
  for (const std::string& name : list(folder)) records.emplace(name, read(folder + name).view());
  return records;
}

Bytes TorchArchive::map(std::string_view record) const { return zip_.map(at(record)); }

Tensor TorchArchive::elements(std::string_view record, DType dtype) const {
  return vector_over(map(record), dtype, order_);
}

Value TorchArchive::unpickle(const std::string& name, PickleClasses* classes) const {
  const std::string record = name + ".pkl";
  const Bytes pickle = read(record);
  Cursor cursor(pickle.view(), record);
  FolderStorages storages(*this, name + "/");
  return io::unpickle(cursor, &storages, classes);
}

}  // namespace rush::io
