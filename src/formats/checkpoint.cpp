#include "formats/checkpoint.h"

#include <algorithm>
#include <map>

#include "core/storage.h"
#include "formats/elements.h"

namespace rush::io {
namespace {

/// Explains a refusal if the pickle has the attributes that every nn.Module has.
void refuse_whole_module(std::string_view pickle) {
  check<FileError>(pickle.find("_forward_hooks") == pickle.npos,
                   "it holds a whole nn.Module that torch.save pickled, which only its Python classes can rebuild. In "
                   "Python, save the model with torch.jit.save or torch.export.save, or save its state_dict()");
}

/// The elements follow the pickle, so a first reading of that only finds the storages. A second gets them filled.
class LegacyStorages final : public PickleStorages {
 public:
  explicit LegacyStorages(int64_t file_size) : unclaimed_(file_size) {}

  Tensor storage(const std::string& key, DType dtype, int64_t count) override {
    if (const auto filled = filled_.find(key); filled != filled_.end()) return filled->second;
    check<FileError>(count >= 0 && count <= unclaimed_ / size_of(dtype),
                     "it is truncated or damaged: a storage of {} elements doesn't fit in the file", count);
    unclaimed_ -= count * size_of(dtype);
    return unfilled_[key] = Tensor::empty({count}, dtype);
  }

  void fill(const Value& keys, Cursor& cursor) {
    for (const Value& key : keys.items()) {
      const auto entry = unfilled_.extract(key.string());
      check<FileError>(!entry.empty(), "it has data for the unknown storage {}", key.string());
      const Tensor& vector = entry.mapped();
      const auto count = cursor.read<int64_t>();
      check<FileError>(count == vector.numel(), "storage {} has {} elements, but should have {}", key.string(), count,
                       vector.numel());
      const Storage& storage = *vector.storage();
      std::copy_n(cursor.take(storage.size()).data(), storage.size(), reinterpret_cast<char*>(storage.data()));
      if (vector.dtype() == DType::Bool) normalise_bools(storage.data(), storage.size());
      filled_[key.string()] = vector;
    }
    check<FileError>(unfilled_.empty(), "the data of {} storages is missing", unfilled_.size());
  }

 private:
  int64_t unclaimed_;
  std::map<std::string, Tensor> unfilled_;
  std::map<std::string, Tensor> filled_;
};

}  // namespace

Value read_checkpoint(const TorchArchive& archive) {
  try {
    return archive.unpickle("data");
  } catch (const UnsupportedError&) {
    refuse_whole_module(archive.read("data.pkl").view());
    throw;
  }
}

Value read_legacy_checkpoint(const Bytes& file) {
  // Five pickles: a magic number too long to be a Value, a version, facts about the host, the value, the storages'
  // keys. The elements that follow are little-endian whatever the host was.
  Cursor cursor(file.view(), "the checkpoint");
  cursor.skip(file.view().find("\x50\x19.") + 3);
  constexpr int64_t kVersion = 1001;
  const int64_t version = unpickle(cursor).to_int();
  check<UnsupportedError>(version == kVersion, "version {} of torch.save's format is unsupported", version);
  unpickle(cursor);

  LegacyStorages storages(file.size());
  Cursor again = cursor;
  try {
    unpickle(cursor, &storages);
  } catch (const UnsupportedError&) {
    constexpr size_t kEnoughForOneClass = 1 << 20;
    refuse_whole_module(file.view().substr(0, kEnoughForOneClass));
    throw;
  }
  storages.fill(unpickle(cursor), cursor);
  return unpickle(again, &storages);
}

}  // namespace rush::io
