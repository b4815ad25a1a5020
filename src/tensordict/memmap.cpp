// A folder for each dict, with a `meta.json`, and a file of raw elements for each tensor.

#include <algorithm>
#include <filesystem>

#include "base/check.h"
#include "base/output_file.h"
#include "base/output_folder.h"
#include "core/format.h"
#include "formats/elements.h"
#include "formats/file_kind.h"
#include "formats/json.h"
#include "tensordict/alignment.h"
#include "tensordict/folders.h"
#include "tensordict/relocation.h"
#include "tensordict/saving.h"

namespace rush::tensordict {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kReserved[] = {"shape", "device", "_type", "_format_version", "_class", "_names"};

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
    const std::string type = dict.class_name();
    if (type.empty() || dict.node()->lazy) return write_dict(dict, folder);
    fs::create_directory(folder);
    write_file(folder / kMeta, io::to_json(Dict{{"_type", fmt::format("<class '{}'>", type)}}));
    write_dict(dict, folder / kFields);
    return type.substr(type.rfind('.') + 1);
  }

  std::string write_dict(const TensorDict& dict, const fs::path& folder) {
    const Node& node = *dict.node();
    const Value names = names_label(dict.names());
    fs::create_directory(folder);
    if (node.lazy) {
      for (size_t i = 0; i < node.lazy->bases.size(); ++i)
        write_child(std::to_string(i), node.lazy->bases[i], folder, true);
      return write_meta(folder, "_lazy", "LazyStackedTensorDict",
                        {{"stack_dim", node.lazy->dim}, {"stack_dim_name", names[node.lazy->dim]}});
    }
    const Dict meta;
    for (size_t i = 0; i < node.items.size(); ++i) {
      const std::string& key = node.keys->names()[i];
      if (node.items[i].exists()) meta.set(key, write_entry(key, node.items[i], folder));
    }
    if (node.traits && !node.traits->names.empty()) meta.set("_names", names);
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
    if (!is_new && !no_link) return meta;
    // One zero that stands for all becomes a hole, so a file may be far larger than the memory.
    const bool is_hole =
        x.strides() == Dims::filled(x.dim(), 0) &&
        io::dense_bytes(x.view_at({}, {}, x.offset())).view().find_first_not_of('\0') == std::string::npos;
    write_file(path, is_hole ? "" : io::dense_bytes(x).view());
    if (is_hole) fs::resize_file(path, x.numel() * size_of(x.dtype()));
    return meta;
  }

  Trail trail_;
  std::map<const void*, std::pair<Tensor, fs::path>> files_;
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
  if (!folder.empty()) {
    tensordict::take_tensors(*this, memmap(folder));
  } else if (!is_memmap()) {
    tensordict::share_tensors(*this);
  }
  tensordict::set_backing(*this, tensordict::Backing::Files);
  return *this;
}

TensorDict TensorDict::load_memmap(const std::string& folder) {
  tensordict::Item root;
  tensordict::in_folder(folder, [&] {
    root = tensordict::read_folder(folder);
    check<FileError>(root.is_child(), "it holds a single value, not a TensorDict");
  });
  root.child.node()->own_traits().folder = folder;
  tensordict::set_backing(root.child, tensordict::Backing::Files);
  return root.child;
}

}  // namespace rush
