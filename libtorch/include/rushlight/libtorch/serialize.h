#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "rushlight/libtorch/jit.h"

// Tensors and the weights of hand-written modules, in the files that libtorch reads and writes.

namespace rush::libtorch {

/// The contents of a file of Python's `torch.save`.
IValue pickle_load(const std::vector<char>& contents);
std::vector<char> pickle_save(const IValue& value);

namespace jit {
using libtorch::pickle_load;
using libtorch::pickle_save;
}  // namespace jit

/// Memory that was read from an archive.
class DataPtr {
 public:
  DataPtr() = default;
  explicit DataPtr(std::string contents) : contents_(std::make_shared<std::string>(std::move(contents))) {}

  void* get() const { return contents_ ? contents_->data() : nullptr; }
  explicit operator bool() const { return contents_ != nullptr; }

 private:
  std::shared_ptr<std::string> contents_;
};

namespace serialize {

/// The records of a model file, by their names without the archive's folder, such as "extra/config.json".
class PyTorchStreamReader {
 public:
  explicit PyTorchStreamReader(const std::string& path);
  explicit PyTorchStreamReader(std::istream* in);

  std::vector<std::string> getAllRecords() const;
  bool hasRecord(const std::string& name) const;
  std::tuple<DataPtr, size_t> getRecord(const std::string& name) const;

 private:
  struct Archive;
  std::shared_ptr<const Archive> archive_;
};

/// Named tensors and archives, which are saved as a TorchScript module with no methods.
class OutputArchive {
 public:
  OutputArchive();

  void write(const std::string& key, const Tensor& tensor, bool is_buffer = false);
  void write(const std::string& key, const OutputArchive& nested);
  void save_to(const std::string& path) const;
  void save_to(std::ostream& out) const;

 private:
  std::shared_ptr<rush::nn::Module> module_;
};

class InputArchive {
 public:
  void load_from(const std::string& path, std::optional<Device> device = std::nullopt) {
    open(jit::load(path, device));
  }
  void load_from(std::istream& in, std::optional<Device> device = std::nullopt) { open(jit::load(in, device)); }

  std::vector<std::string> keys() const;
  /// A tensor that is defined stays the same tensor, and takes on the elements.
  bool try_read(const std::string& key, Tensor& tensor, bool is_buffer = false) const;
  bool try_read(const std::string& key, InputArchive& nested) const;
  template <typename T, typename... Rest>
  void read(const std::string& key, T& destination, Rest... is_buffer) const {
    TORCH_CHECK(try_read(key, destination, is_buffer...), "the archive has no such entry: '", prefix_, key, "'");
  }

 private:
  void open(jit::Module module) { module_ = std::move(module); }

  jit::Module module_;
  std::string prefix_;
};

inline OutputArchive& operator<<(OutputArchive& archive, const std::vector<Tensor>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    OutputArchive nested;
    nested.write("0", tensors[i]);
    archive.write(std::to_string(i), nested);
  }
  return archive;
}
inline InputArchive& operator>>(InputArchive& archive, std::vector<Tensor>& tensors) {
  InputArchive nested;
  for (size_t i = 0; archive.try_read(std::to_string(i), nested); ++i) nested.read("0", tensors.emplace_back());
  return archive;
}
inline OutputArchive& operator<<(OutputArchive& archive, const Tensor& tensor) {
  archive.write("0", tensor);
  return archive;
}
inline InputArchive& operator>>(InputArchive& archive, Tensor& tensor) {
  archive.read("0", tensor);
  return archive;
}

}  // namespace serialize

/// A tensor, a vector of them or a module, to or from a path or a stream.
template <typename T, typename Destination>
void save(const T& value, Destination&& destination) {
  serialize::OutputArchive archive;
  (archive << value).save_to(destination);
}
template <typename T, typename... Source>
void load(T& value, Source&&... source) {
  serialize::InputArchive archive;
  archive.load_from(source...);
  archive >> value;
}

}  // namespace rush::libtorch
