// A folder for each dict, with a `meta.json`, and a file of raw elements for each tensor.

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/check.h"
#include "base/output_file.h"
#include "base/output_folder.h"
#include "core/format.h"
#include "formats/elements.h"
#include "formats/file_kind.h"
#include "formats/json.h"
#include "tensordict/alignment.h"
#include "tensordict/relocation.h"
#include "tensordict/saving.h"

namespace rush::tensordict {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMeta = "meta.json";
constexpr std::string_view kReserved[] = {"shape", "device", "_type", "_format_version", "_class"};

std::string file_name(std::string_view key) {
  if (key.empty()) return "%";
  std::string name;
  for (const unsigned char c : key) {
    const bool is_special =
        c <= ' ' || c == 0x7f || std::string_view("/\\<>:\"|?*%").find(c) != key.npos || key == "." || key == "..";
    name += is_special ? fmt::format("%{:02X}", c) : std::string(1, c);
  }
  return name;
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

class FolderWriter {
 public:
  void write_root(const TensorDict& dict, const fs::path& folder) {
    const TensorDict saved = as_saved(dict);
    trail_.enter_root(saved);
    write(saved, folder);
  }

 private:
  static std::string write_meta(const fs::path& folder, std::string_view package, std::string_view type,
                                const Dict& meta) {
    meta.set("_type", fmt::format("<class 'tensordict.{}.{}'>", package, type));
    fs::create_directory(folder);
    write_file(folder / kMeta, io::to_json(meta));
    return std::string(type);
  }

  static std::string write_plain(const Value& value, const fs::path& folder) {
    return write_meta(folder, "tensorclass", "NonTensorData",
                      {{"data", value}, {"_metadata", Value()}, {"_is_non_tensor", true}});
  }

  /// Returns the name of the class, as do the others.
  std::string write(const TensorDict& dict, const fs::path& folder) {
    const Node& node = *dict.node();
    fs::create_directory(folder);
    if (node.lazy) {
      for (size_t i = 0; i < node.lazy->bases.size(); ++i)
        write_child(std::to_string(i), node.lazy->bases[i], folder, true);
      return write_meta(folder, "_lazy", "LazyStackedTensorDict",
                        {{"stack_dim", node.lazy->dim}, {"stack_dim_name", Value()}});
    }
    const Dict meta;
    for (size_t i = 0; i < node.items.size(); ++i)
      meta.set(node.keys->names()[i], write_entry(node.keys->names()[i], node.items[i], folder));
    meta.set("shape", node.batch);
    meta.set("device", "cpu");
    return write_meta(folder, "_td", "TensorDict", meta);
  }

  std::string write_child(const std::string& key, const TensorDict& child, const fs::path& parent, bool is_member) {
    const TensorDict saved = as_saved(child);
    if (const std::optional<Value> link = trail_.enter(key, saved, is_member))
      return write_plain(*link, parent / file_name(key));
    std::string type = write(saved, parent / file_name(key));
    trail_.leave();
    return type;
  }

  Dict write_entry(const std::string& key, const Item& item, const fs::path& folder) {
    const bool is_taken =
        std::ranges::count(kReserved, key) > 0 || (!item.is_tensor() && (key == kMeta || key.ends_with(".memmap")));
    if (is_taken)
      fail<UnsupportedError>("the entry {} has a name that the layout uses itself. Rename it",
                             to_string(trail_.path_to(key)));
    if (item.is_child()) return {{"type", write_child(key, item.child, folder, false)}};
    try {
      if (item.is_tensor()) return write_tensor(item.tensor, folder / (file_name(key) + ".memmap"));
      if (item.is_uniform()) return {{"type", write_plain(item.value(), folder / file_name(key))}};
      return {{"type", write_meta(folder / file_name(key), "tensorclass", "NonTensorStack",
                                  {{"stack_dim", 0}, {"device", Value()}, {"data", item.value()}})}};
    } catch (Error& error) {
      error.name_subject("the entry " + to_string(trail_.path_to(key)));
      throw;
    }
  }

  /// A tensor with several paths has one file under them all, so a write through any shows in the others.
  Dict write_tensor(const Tensor& x, const fs::path& path) {
    Dict meta{{"device", "cpu"}, {"shape", x.sizes()}, {"dtype", dtype_label(x.dtype())}, {"is_nested", false}};
    if (x.numel() == 0) return meta;
    const auto [first, is_new] = files_.try_emplace(x.identity(), x, path);
    std::error_code no_link;
    if (!is_new) fs::create_hard_link(first->second.second, path, no_link);
    if (is_new || no_link) write_file(path, io::dense_bytes(x).view());
    return meta;
  }

  Trail trail_;
  std::map<const void*, std::pair<Tensor, fs::path>> files_;
};

Value read_meta(const fs::path& folder) {
  check<FileError>(fs::exists(folder / kMeta), "{} has no {}, so it holds no TensorDict", folder.string(), kMeta);
  return io::parse_json(map_file(folder / kMeta).view(), (folder / kMeta).string());
}

class FolderReader {
 public:
  /// `batch` is that of the parent.
  Item read(const fs::path& folder, const Dims& batch) {
    const Value meta = read_meta(folder);
    const std::string& label = meta["_type"].string();
    const auto is = [&](std::string_view type) { return label.ends_with(fmt::format(".{}'>", type)); };
    if (is("TensorDict")) return Item(read_dict(folder, meta));
    if (is("LazyStackedTensorDict")) return Item(read_stack(folder, meta));
    check<UnsupportedError>(is("NonTensorData") || is("NonTensorStack"), "it holds a {}, which is unsupported", label);
    const Value* data = meta.dict().find("data");
    check<UnsupportedError>(
        data != nullptr && !fs::exists(folder / "other.pickle") && !fs::exists(folder / "pickle.pkl"),
        "{} holds a pickled value, and only JSON is read", folder.string());
    return is("NonTensorData") ? restorer_.plain(*data, batch) : from_nested_lists(*data, batch);
  }

 private:
  /// Older files use the key itself. Neither may lead out of the folder.
  static fs::path place_of(const fs::path& folder, const std::string& key, const std::string& suffix) {
    fs::path place = folder / (file_name(key) + suffix);
    const bool is_plain_name =
        key.find_first_of(std::string_view("/\0", 2)) == key.npos && !key.empty() && key != "." && key != "..";
    if (!fs::exists(place) && is_plain_name) place = folder / (key + suffix);
    check<FileError>(!fs::is_symlink(place), "{} is a symbolic link", place.string());
    return place;
  }

  Item read_child(const fs::path& folder, const std::string& key, const Dims& batch) {
    restorer_.enter(key);
    Item item = read(place_of(folder, key, ""), batch);
    restorer_.leave();
    return item;
  }

  TensorDict read_stack(const fs::path& folder, const Value& meta) {
    std::vector<TensorDict> members;
    for (std::string key; fs::exists(folder / (key = std::to_string(members.size())));) {
      members.push_back(read_child(folder, key, {}).child);
      check<FileError>(members.back().node() != nullptr, "the member {} of a stack is no dict", key);
    }
    return lazy_stack(members, meta["stack_dim"].to_int());
  }

  TensorDict read_dict(const fs::path& folder, const Value& meta) {
    TensorDict dict = restorer_.make(meta["shape"]);
    for (const auto& [key, entry] : meta.dict().entries()) {
      if (!entry.is_dict()) continue;
      const bool is_child = entry.dict().find("type") != nullptr;
      restorer_.add(dict, key.string(),
                    is_child ? read_child(folder, key.string(), dict.batch_size())
                             : Item(read_tensor(place_of(folder, key.string(), ".memmap"), entry)));
    }
    return dict;
  }

  static Tensor read_tensor(const fs::path& path, const Value& entry) {
    const Value* nested = entry.dict().find("is_nested");
    check<UnsupportedError>(nested == nullptr || !nested->to_bool(), "{} holds a nested tensor, which is unsupported",
                            path.string());
    const DType dtype = labelled_dtype(entry["dtype"]);
    const Dims sizes = io::to_dims(entry["shape"]);
    if (sizes.contains(0)) return Tensor::empty(sizes, dtype);
    Tensor x;
    io::reading_file(path, [&] { x = io::tensor_over(map_file_shared(path), dtype, sizes); });
    return exposed(x);
  }

  Restorer restorer_;
};

/// Links the files that lie beside an earlier TensorDict into the draft that will take its place.
void keep_bystanders(const fs::path& folder, const fs::path& draft) {
  if (!fs::exists(folder) || (fs::is_directory(folder) && fs::is_empty(folder))) return;
  check<FileError>(fs::exists(folder / kMeta), "something other than a TensorDict is there already");
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (path.filename() == kMeta || path.extension() == ".memmap" || fs::exists(path / kMeta)) continue;
    check<FileError>(!fs::exists(draft / path.filename()), "{} is in the way", path.string());
    fs::copy(path, draft / path.filename(), fs::copy_options::recursive | fs::copy_options::create_hard_links);
  }
}

void in_folder(const std::string& folder, FunctionRef<void()> work) {
  io::reading_file(folder, [&] {
    try {
      work();
    } catch (const fs::filesystem_error& error) {
      fail<FileError>("{}: {}", error.path1().string(), error.code().message());
    }
  });
}

}  // namespace
}  // namespace rush::tensordict

namespace rush {

TensorDict TensorDict::memmap(const std::string& folder) const {
  tensordict::in_folder(folder, [&] {
    OutputFolder output(folder);
    tensordict::FolderWriter().write_root(*this, output.draft());
    tensordict::keep_bystanders(folder, output.draft());
    output.commit();
  });
  return load_memmap(folder);
}

const TensorDict& TensorDict::memmap_(const std::string& folder) const {
  for (const tensordict::Node* node : tensordict::Node::reachable({node_})) {
    check(!node->lazy || !node->lazy->indices,
          "a sub-view can't be mapped in place. Map its base, or use memmap for a copy");
  }
  tensordict::take_tensors(*this, memmap(folder));
  tensordict::set_backing(*this, tensordict::Backing::Files);
  return *this;
}

TensorDict TensorDict::load_memmap(const std::string& folder) {
  tensordict::Item root;
  tensordict::in_folder(folder, [&] {
    root = tensordict::FolderReader().read(folder, {});
    check<FileError>(root.is_child(), "it holds a single value, not a TensorDict");
  });
  tensordict::set_backing(root.child, tensordict::Backing::Files);
  return root.child;
}

}  // namespace rush
