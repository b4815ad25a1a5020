// Pickles, the records of a model file, and archives of tensors.

#include "rushlight/libtorch/serialize.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "crossing.h"
#include "formats/zip_reader.h"
#include "rushlight/io/weights.h"
#include "rushlight/nn/containers.h"

namespace rush::libtorch {

ScratchFile::ScratchFile() : folder_(std::filesystem::temp_directory_path() / "rushlight-XXXXXX") {
  TORCH_CHECK(mkdtemp(folder_.data()) != nullptr, "the temporary folder ", folder_, " can't be made");
}

ScratchFile::~ScratchFile() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void ScratchFile::copy_to(std::ostream& out) const {
  TORCH_CHECK(out << std::ifstream(path(), std::ios::binary).rdbuf(), "the stream can't be written to");
}

IValue pickle_load(const std::vector<char>& contents) {
  return guarded([&] { return IValue::from_rushlight(load_weights(std::as_bytes(std::span(contents)))); });
}

std::vector<char> pickle_save(const IValue& value) {
  const ScratchFile file;
  guarded([&] { save_weights(file.path(), value.rushlight()); });
  std::ifstream in(file.path(), std::ios::binary);
  return {std::istreambuf_iterator(in), {}};
}

namespace serialize {

struct PyTorchStreamReader::Archive {
  explicit Archive(Bytes file) : zip(std::move(file)) {
    TORCH_CHECK(!zip.entries().empty(), "the archive is empty");
    const std::string_view first = zip.entries()[0].name;
    folder = first.substr(0, first.find('/') + 1);
  }

  io::ZipReader zip;
  std::string folder;
};

PyTorchStreamReader::PyTorchStreamReader(const std::string& path)
    : archive_(guarded([&] { return std::make_shared<Archive>(map_file(path)); })) {}

PyTorchStreamReader::PyTorchStreamReader(std::istream* in) {
  const std::string contents(std::istreambuf_iterator(in->seekg(0)), {});
  archive_ = guarded([&] { return std::make_shared<Archive>(Bytes::copy_of(contents)); });
}

std::vector<std::string> PyTorchStreamReader::getAllRecords() const {
  std::vector<std::string> names;
  for (const io::ZipReader::Entry& entry : archive_->zip.entries()) {
    if (entry.name.starts_with(archive_->folder)) names.emplace_back(entry.name.substr(archive_->folder.size()));
  }
  return names;
}

bool PyTorchStreamReader::hasRecord(const std::string& name) const {
  return archive_->zip.find(archive_->folder + name) != nullptr;
}

std::tuple<DataPtr, size_t> PyTorchStreamReader::getRecord(const std::string& name) const {
  TORCH_CHECK(hasRecord(name), "the archive has no record '", name, "'");
  const Bytes record = guarded([&] { return archive_->zip.read(*archive_->zip.find(archive_->folder + name)); });
  return {DataPtr(std::string(record.view())), record.size()};
}

OutputArchive::OutputArchive() : module_(std::make_shared<rush::nn::ModuleDict>()) {}

void OutputArchive::write(const std::string& key, const Tensor& tensor, bool is_buffer) {
  if (!tensor.defined()) return;
  guarded([&] {
    // A copy, since a module marks the memory that it takes.
    const rush::Tensor copy = tensor.detach().clone().rushlight();
    is_buffer ? module_->register_buffer(key, copy) : module_->register_parameter(key, {copy, tensor.requires_grad()});
  });
}

void OutputArchive::write(const std::string& key, const OutputArchive& nested) {
  guarded([&] { module_->register_module(key, nested.module_); });
}

void OutputArchive::save_to(const std::string& path) const {
  guarded([&] { module_->save(path); });
}

void OutputArchive::save_to(std::ostream& out) const {
  const ScratchFile file;
  save_to(file.path());
  file.copy_to(out);
}

std::vector<std::string> InputArchive::keys() const {
  std::vector<std::string> names;
  for (const jit::NameValue& attribute : module_.named_attributes(false)) names.push_back(attribute.name);
  return names;
}

bool InputArchive::try_read(const std::string& key, Tensor& tensor, bool /*is_buffer*/) const {
  const IValue stored = module_.attr(key, {});
  if (!stored.isTensor()) return false;
  // A copy, so that the file may be written again.
  const Tensor copy = stored.toTensor().detach().clone();
  tensor.defined() ? tensor.set_data(copy) : void(tensor = copy.requires_grad_(stored.toTensor().requires_grad()));
  return true;
}

bool InputArchive::try_read(const std::string& key, InputArchive& nested) const {
  const IValue stored = module_.attr(key, {});
  if (!stored.isModule()) return false;
  nested.open(stored.toModule());
  nested.prefix_ = prefix_ + key + ".";
  return true;
}

}  // namespace serialize
}  // namespace rush::libtorch
