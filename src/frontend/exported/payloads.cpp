#include "frontend/exported/payloads.h"

#include <map>
#include <vector>

#include "formats/checkpoint.h"
#include "formats/json.h"
#include "frontend/exported/schema.h"

namespace rush::archive::exported {
namespace {

/// A record that is itself a file from `torch.save`.
Value read_nested(const Bytes& record) { return io::read_checkpoint(io::TorchArchive(record, "a checkpoint")); }

Dims fixed_sizes(const Value& json) {
  Dims sizes;
  for (const Value& size : json.items()) sizes.push_back(size["as_int"].to_int());
  return sizes;
}

/// Since PyTorch 2.9, each storage is a record, and a JSON file says how the tensors lie in them.
class RawTensors {
 public:
  explicit RawTensors(const io::TorchArchive& archive) : archive_(archive) {}

  Tensor view(const std::string& record, const Value& meta) {
    constexpr int64_t kStrided = 7;
    check<UnsupportedError>(meta["layout"].to_int() == kStrided, "it holds sparse tensors, which are unsupported");
    TensorType type = {to_dtype(meta["dtype"]), fixed_sizes(meta["sizes"]), fixed_sizes(meta["strides"])};
    check<FileError>(type.sizes.size() == type.strides.size(), "a tensor has {} sizes but {} strides",
                     type.sizes.size(), type.strides.size());
    if (type.sizes.contains(0)) return Tensor::empty(std::move(type));
    const int64_t offset = meta["storage_offset"]["as_int"].to_int();

    std::vector<Tensor>& views = views_[record];
    if (views.empty()) views.push_back(archive_.elements(record, type.dtype));
    check<UnsupportedError>(views[0].dtype() == type.dtype, "tensors of two dtypes share the storage {}", record);
    // Tied weights are listed once for each name, but are one tensor.
    for (const Tensor& known : views) {
      if (known.type() == type && known.offset() == offset) return known;
    }
    return views.emplace_back(Tensor(views[0].storage(), std::move(type), offset));
  }

 private:
  const io::TorchArchive& archive_;
  std::map<std::string, std::vector<Tensor>> views_;  // The first of each is over the whole record.
};

}  // namespace

Dict read_tensors(const io::TorchArchive& archive, const std::string& model) {
  const Dict tensors;
  RawTensors raw(archive);
  for (const std::string_view group : {"weights", "constants"}) {
    const std::string folder = fmt::format("data/{}/", group);
    // PyTorch 2.8 saved each group as one state dict.
    if (archive.has(folder + model + ".pt")) {
      const Value state = read_nested(archive.map(folder + model + ".pt"));
      for (const auto& [name, tensor] : state.dict().entries()) tensors.set(name, tensor);
      continue;
    }
    const std::string index = fmt::format("{}{}_{}_config.json", folder, model, group);
    const Value json = io::parse_json(archive.read(index).view(), index);
    for (const auto& [name, payload] : json["config"].dict().entries()) {
      const std::string record = folder + payload["path_name"].string();
      const Value* meta = optional_field(payload, "tensor_meta");
      check<UnsupportedError>(meta != nullptr, "its constant {} is an object of a class from C++", name.string());
      tensors.set(name, payload["use_pickle"].to_bool() ? read_nested(archive.map(record)) : raw.view(record, *meta));
    }
  }
  return tensors;
}

std::optional<Value> read_sample_inputs(const io::TorchArchive& archive, const std::string& model) {
  const std::string record = fmt::format("data/sample_inputs/{}.pt", model);
  if (!archive.has(record)) return std::nullopt;
  const Bytes bytes = archive.map(record);
  try {
    return bytes.size() == 0 ? std::nullopt : std::optional(read_nested(bytes));
  } catch (const UnsupportedError&) {
    return std::nullopt;  // They are of the user's own classes, which the program itself doesn't need.
  }
}

}  // namespace rush::archive::exported
