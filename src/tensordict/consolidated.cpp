// One block: the elements of each tensor, padded to 8 bytes; then JSON that describes them; then the JSON's length.

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "base/integers.h"
#include "base/output_file.h"
#include "core/layout.h"
#include "formats/binary.h"
#include "formats/elements.h"
#include "formats/file_kind.h"
#include "formats/json.h"
#include "tensordict/alignment.h"
#include "tensordict/saving.h"

namespace rush::tensordict {
namespace {

constexpr int64_t kPadding = 8;
constexpr std::string_view kParts[] = {"cls", "non_tensors", "leaves", "cls_metadata", "size"};

Dict record_of(std::string_view cls, const Dict& metadata) {
  metadata.set("is_locked", false);
  return {{"cls", cls}, {"non_tensors", Dict()}, {"leaves", Dict()}, {"cls_metadata", metadata}};
}

Dict stack_record(std::string_view cls, int64_t dim, const Value& name = {}) {
  return record_of(cls, {{"stack_dim", dim}, {"stack_dim_name", name}});
}

/// Lays the tensors out, and describes them.
class BlockLayout {
 public:
  explicit BlockLayout(const TensorDict& dict) {
    const TensorDict saved = as_saved(dict);
    trail_.enter_root(saved);
    description = describe_node(saved);
  }

  /// Hands over the block's bytes in order.
  void emit(FunctionRef<void(std::string_view)> write) const {
    for (const Tensor& x : tensors_) {
      const Bytes bytes = io::dense_bytes(x);
      write(bytes.view());
      write(std::string(round_up(bytes.size(), kPadding) - bytes.size(), '\0'));
    }
  }

  Value description;
  int64_t size = 0;

 private:
  Dict describe_node(const TensorDict& dict) {
    const Node& node = *dict.node();
    const Value names = names_label(dict.names());
    if (node.lazy) {
      Dict record = stack_record("LazyStackedTensorDict", node.lazy->dim, names[node.lazy->dim]);
      for (size_t i = 0; i < node.lazy->bases.size(); ++i)
        add_child(record, std::to_string(i), node.lazy->bases[i], true);
      return record;
    }
    Dict record = record_of("TensorDict", {{"device", Value()}, {"names", names}, {"batch_size", node.batch}});
    for (size_t i = 0; i < node.items.size(); ++i) {
      const std::string& key = node.keys->names()[i];
      const Item& item = node.items[i];
      if (!item.exists()) continue;
      if (item.is_tensor()) {
        record.at("leaves").dict().set(key, place(item.tensor));
      } else if (item.is_child()) {
        add_child(record, key, item.child, false);
      } else {
        add_values(record, key, item);
      }
    }
    return record;
  }

  void add_record(const Dict& parent, const std::string& key, const Dict& record) const {
    if (std::ranges::count(kParts, key) > 0)
      fail<UnsupportedError>("the entry {} has a name that the layout uses itself. Rename it",
                             to_string(trail_.path_to(key)));
    parent.set(key, record);
  }

  void add_child(const Dict& parent, const std::string& key, const TensorDict& child, bool is_member) {
    const TensorDict saved = as_saved(child);
    if (const std::optional<Value> link = trail_.enter(key, saved, is_member))
      return add_values(parent, key, Item::uniform(*link, saved.batch_size()));
    const Dict record = describe_node(saved);
    trail_.leave();
    add_record(parent, key, record);
  }

  void add_values(const Dict& parent, const std::string& key, const Item& item) const {
    if (item.is_uniform())
      return parent.at("non_tensors").dict().set(key, List{item.value(), item.tensor.sizes(), Value()});
    const Dict record = stack_record("NonTensorStack", 0);
    for (int64_t i = 0; i < item.tensor.size(0); ++i)
      add_values(record, std::to_string(i), Item(index(item.tensor, {i}), item.palette));
    add_record(parent, key, record);
  }

  List place(const Tensor& x) {
    const int64_t bytes = x.numel() * size_of(x.dtype());
    const int64_t start = std::exchange(size, size + round_up(bytes, kPadding));
    tensors_.push_back(x);
    return {dtype_label(x.dtype()), x.sizes(), start, size, size - start - bytes};
  }

  Trail trail_;
  std::vector<Tensor> tensors_;
};

class BlockReader {
 public:
  explicit BlockReader(Bytes block) : block_(std::move(block)) {}

  Item read(const Value& record) {
    const std::string& cls = record["cls"].string();
    if (cls == "TensorDict") return Item(read_dict(record));
    check<UnsupportedError>(cls == "LazyStackedTensorDict" || cls == "NonTensorStack",
                            "it holds a {}, which is unsupported", cls);
    std::vector<Item> members;
    for (std::string key = "0"; record.dict().find(key) != nullptr || record["non_tensors"].dict().find(key) != nullptr;
         key = std::to_string(members.size())) {
      members.push_back(record.dict().find(key) != nullptr ? read_child(key, record[key])
                                                           : read_plain(record["non_tensors"][key]));
    }
    const auto fits = [&](const Item& member) { return member.is_child() == (cls == "LazyStackedTensorDict"); };
    check<FileError>(!members.empty() && std::ranges::all_of(members, fits), "a {} has the wrong members", cls);
    const int64_t dim = record["cls_metadata"]["stack_dim"].to_int();
    if (!members[0].is_child()) return stack_leaves(members, wrap_dim(dim, members[0].tensor.dim() + 1));
    std::vector<TensorDict> dicts(members.size());
    std::ranges::transform(members, dicts.begin(), &Item::child);
    const Item stack(lazy_stack(dicts, dim));
    restore_names(stack.child, record["cls_metadata"].dict().find("stack_dim_name"));
    return stack;
  }

 private:
  Item read_child(const std::string& key, const Value& record) {
    restorer_.enter(key);
    Item item = read(record);
    restorer_.leave();
    return item;
  }

  Item read_plain(const Value& entry) const { return restorer_.plain(entry[0], io::to_dims(entry[1])); }

  TensorDict read_dict(const Value& record) {
    TensorDict dict = restorer_.make(record["cls_metadata"]["batch_size"]);
    restore_names(dict, record["cls_metadata"].dict().find("names"));
    for (const auto& [key, leaf] : record["leaves"].dict().entries()) {
      const int64_t bytes =
          checked_add(leaf[3].to_int(), checked_mul(checked_add(leaf[2].to_int(), leaf[4].to_int()), -1));
      restorer_.add(dict, key.string(),
                    Item(io::tensor_over(block_.slice(leaf[2].to_int(), bytes, key.string()), labelled_dtype(leaf[0]),
                                         io::to_dims(leaf[1]))));
    }
    for (const auto& [key, child] : record.dict().entries()) {
      if (std::ranges::count(kParts, key.string()) == 0)
        restorer_.add(dict, key.string(), read_child(key.string(), child));
    }
    // These come last, since a link may lead into a child.
    for (const auto& [key, entry] : record["non_tensors"].dict().entries())
      restorer_.add(dict, key.string(), read_plain(entry));
    return dict;
  }

  Bytes block_;
  Restorer restorer_;
};

TensorDict read_block(const Bytes& block, const Value& description) {
  const Item root = BlockReader(block).read(description);
  check<FileError>(root.is_child(), "it holds plain values, not a TensorDict");
  set_backing(root.child, Backing::Block);
  return root.child;
}

}  // namespace
}  // namespace rush::tensordict

namespace rush {

TensorDict TensorDict::consolidate(const std::string& path) const {
  const tensordict::BlockLayout layout(*this);
  if (path.empty()) {
    const Bytes block = Bytes::allocate(layout.size);
    char* next = reinterpret_cast<char*>(block.data());
    layout.emit([&](std::string_view bytes) { next = std::ranges::copy(bytes, next).out; });
    return tensordict::read_block(block, layout.description);
  }
  io::reading_file(path, [&] {
    const std::string json = io::to_json(layout.description);
    OutputFile file(path);
    layout.emit([&](std::string_view bytes) { file.write(bytes); });
    file.write(json + io::pack(uint64_t{json.size()}));
    file.commit();
  });
  return from_consolidated(path);
}

TensorDict TensorDict::from_consolidated(const std::string& path) {
  TensorDict dict;
  io::reading_file(path, [&] {
    const Bytes file = map_file(path);
    uint64_t length = 0;
    const uint64_t end = file.size() - sizeof(length);
    std::memcpy(&length, file.slice(end, sizeof(length), "the file").data(), sizeof(length));
    check<FileError>(length <= end, "it is no consolidated TensorDict, or is cut short");
    const Value description = io::parse_json(file.slice(end - length, length, "its JSON").view(), "its description");
    dict = tensordict::read_block(file.slice(0, end - length, "its tensors"), description);
  });
  return dict;
}

}  // namespace rush
