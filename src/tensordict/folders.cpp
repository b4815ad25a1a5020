#include "tensordict/folders.h"

#include <algorithm>
#include <limits>

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "formats/elements.h"
#include "formats/file_kind.h"
#include "formats/json.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"
#include "tensordict/relocation.h"
#include "tensordict/saving.h"

namespace rush::tensordict {
namespace {

namespace fs = std::filesystem;

constexpr std::pair<std::string_view, double> kNonFinite[] = {{"NaN", std::numeric_limits<double>::quiet_NaN()},
                                                              {"Infinity", std::numeric_limits<double>::infinity()},
                                                              {"-Infinity", -std::numeric_limits<double>::infinity()}};

/// Python writes three words that JSON lacks. Each becomes a string that starts with a null character.
std::string quote_non_finite(std::string_view text) {
  std::string quoted;
  for (bool in_string = false; !text.empty();) {
    const auto* word = std::ranges::find_if(kNonFinite, [&](const auto& each) { return text.starts_with(each.first); });
    const bool is_word = !in_string && word != std::end(kNonFinite);
    const std::string_view next = text.substr(0, is_word ? word->first.size() : text[0] == '\\' ? 2 : 1);
    quoted += is_word ? fmt::format(R"("\u0000{}")", next) : next;
    in_string = in_string != (next == "\"");
    text.remove_prefix(next.size());
  }
  return quoted;
}

Value with_non_finite(const Value& value) {
  for (const auto& [word, number] : kNonFinite) {
    if (value.is_string() && value.string() == '\0' + std::string(word)) return number;
  }
  if (value.is_list()) {
    for (Value& item : value.list().edit()) item = with_non_finite(item);
  } else if (value.is_dict()) {
    for (const auto& [key, item] : std::vector(value.dict().entries())) value.dict().set(key, with_non_finite(item));
  }
  return value;
}

Value read_meta(const fs::path& folder) {
  check<FileError>(fs::exists(folder / kMeta), "{} has no {}, so it holds no TensorDict", folder.string(), kMeta);
  return with_non_finite(io::parse_json(quote_non_finite(map_file(folder / kMeta).view()), (folder / kMeta).string()));
}

/// The index of a saved sub-view: a number, None, or a list of a tag and what goes with it.
void append_index(const Value& saved, Indices& indices) {
  if (saved.is_none()) return void(indices.emplace_back(NewAxis()));
  if (saved.is_int()) return void(indices.emplace_back(saved.to_int()));
  const std::string& tag = saved[0].string();
  if (tag == "tuple") {
    for (const Value& each : saved[1].items()) append_index(each, indices);
  } else if (tag == "ellipsis") {
    indices.emplace_back(Ellipsis());
  } else if (tag == "slice" || tag == "range") {
    const auto bound = [&](const char* name) {
      return saved[1][name].is_none() ? std::nullopt : std::optional(saved[1][name].to_int());
    };
    indices.emplace_back(Slice{bound("start"), bound("stop"), bound("step").value_or(1)});
    if (tag == "range") indices.back() = ops::call("aten::arange", bound("start"), bound("stop"), bound("step"));
  } else {
    check<FileError>(tag == "list" || tag == "tensor", "a sub-view has an index of the unknown kind '{}'", tag);
    indices.emplace_back(ops::call("aten::as_tensor", saved[1]));
  }
}

/// A file that once held a larger tensor keeps its length.
Tensor map_tensor(const fs::path& path, DType dtype, const Dims& sizes) {
  if (sizes.contains(0)) return Tensor::empty(sizes, dtype);
  Tensor x;
  io::reading_file(path, [&] {
    const Bytes file = map_file_shared(path);
    const int64_t needed = checked_mul(sizes.product(), size_of(dtype));
    x = io::tensor_over(file.slice(0, std::min(needed, file.size()), "a tensor"), dtype, sizes);
  });
  return exposed(x);
}

class FolderReader {
 public:
  /// `batch` is that of the parent.
  Item read(const fs::path& folder, const Dims& batch) {
    const Value meta = read_meta(folder);
    const std::string& label = meta["_type"].string();
    const auto is = [&](std::string_view type) { return label.ends_with(fmt::format(".{}'>", type)); };
    const Value* data = meta.dict().find("data");
    // A pickle of nothing but types has a twin in JSON.
    check<UnsupportedError>(!fs::exists(folder / "pickle.pkl") &&
                                (!fs::exists(folder / "other.pickle") || fs::exists(folder / "json_types.json")),
                            "{} holds a pickled value, and only JSON is read", folder.string());
    if (is("NonTensorStack") && data != nullptr && !data->is_none()) return read_values(*data, batch);
    if (data != nullptr && (is("NonTensorData") || meta.dict().find("_is_non_tensor") != nullptr))
      return restorer_.plain(*data, batch);
    if (is("_SubTensorDict")) return Item(read_view(folder, meta));
    if (const Value* shape = meta.dict().find("shape"); shape != nullptr && shape->is_list())
      return Item(read_dict(folder, meta));
    if (const Value* dim = meta.dict().find("stack_dim"); dim != nullptr && dim->is_int())
      return read_stack(folder, meta);
    check<UnsupportedError>(fs::exists(folder / kFields), "it holds a {}, which is unsupported", label);
    return Item(read_class(folder, meta));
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

  /// The lists may go deeper than the parent's batch does.
  static Item read_values(const Value& lists, const Dims& batch) {
    return batch.empty() && lists.is_list() ? Item::listed(lists, {std::ssize(lists.items())})
                                            : Item::listed(lists, batch);
  }

  Item read_child(const fs::path& folder, const std::string& key, const Dims& batch) {
    restorer_.enter(key);
    Item item = read(place_of(folder, key, ""), batch);
    restorer_.leave();
    return item;
  }

  TensorDict read_view(const fs::path& folder, const Value& meta) {
    const Item base = read_child(folder, "_source", {});
    check<FileError>(base.is_child(), "the base of a sub-view is no dict");
    Indices indices;
    append_index(meta["index"], indices);
    return base.child.sub_view(indices);
  }

  /// The fields that aren't in a folder of their own are in the description.
  TensorDict read_class(const fs::path& folder, const Value& meta) {
    const fs::path fields = place_of(folder, std::string(kFields), "");
    const Value inner = read_meta(fields);
    const TensorDict dict = inner.dict().find("stack_dim") != nullptr && inner["stack_dim"].is_int()
                                ? read_stack(fields, inner).child
                                : read_dict(fields, inner);
    check<FileError>(dict.node() != nullptr, "the fields of a class are no dict");
    for (const auto& [key, value] : meta.dict().entries()) {
      if (!key.string().starts_with('_')) restorer_.add(dict, key.string(), Item::uniform(value, dict.batch_size()));
    }
    const std::string& label = meta["_type"].string();
    const size_t start = label.find('\'') + 1;
    dict.set_class_name(label.substr(start, label.rfind('\'') - start));
    return dict;
  }

  Item read_stack(const fs::path& folder, const Value& meta) {
    std::vector<Item> members;
    for (std::string key; fs::exists(folder / (key = std::to_string(members.size())));)
      members.push_back(read_child(folder, key, {}));
    const int64_t dim = meta["stack_dim"].to_int();
    if (!members.empty() && members[0].palette)
      return stack_leaves(members, wrap_dim(dim, members[0].tensor.dim() + 1));
    std::vector<TensorDict> dicts;
    for (const Item& member : members) {
      check<FileError>(member.is_child(), "the member {} of a stack is no dict", dicts.size());
      dicts.push_back(member.child);
    }
    const Item stack(lazy_stack(dicts, dim));
    restore_names(stack.child, meta.dict().find("stack_dim_name"));
    return stack;
  }

  TensorDict read_dict(const fs::path& folder, const Value& meta) {
    TensorDict dict = restorer_.make(meta["shape"]);
    restore_names(dict, meta.dict().find("_names"));
    std::vector<std::string> nested;
    for (const auto& [name, entry] : meta.dict().entries()) {
      if (!entry.is_dict()) continue;
      const std::string& key = name.string();
      if (const Value* is_nested = entry.dict().find("is_nested"); is_nested != nullptr && is_nested->to_bool()) {
        nested.push_back(key);
      } else if (entry.dict().find("type") != nullptr) {
        restorer_.add(dict, key, read_child(folder, key, dict.batch_size()));
      } else {
        restorer_.add(dict, key,
                      Item(map_tensor(place_of(folder, key, ".memmap"), labelled_dtype(entry["dtype"]),
                                      io::to_dims(entry["shape"]))));
      }
    }
    if (nested.empty()) return dict;
    // A nested tensor's rows differ in shape, so the dict becomes a lazy stack of its own rows.
    const std::vector<TensorDict> rows = dict.batch_dims() > 0 ? dict.unbind(0) : std::vector<TensorDict>();
    for (const std::string& key : nested) {
      const std::vector<Tensor> parts = read_rows(folder, key, meta[key]);
      const std::vector<TensorDict> own = rows.empty() ? std::vector<TensorDict>(parts.size()) : rows;
      check<FileError>(parts.size() == own.size(), "the nested tensor '{}' has {} rows", key, parts.size());
      for (size_t i = 0; i < parts.size(); ++i) restorer_.add(own[i], key, Item(parts[i]));
      if (rows.empty()) restorer_.add(dict, key, Item(lazy_stack(own)));
    }
    return rows.empty() ? dict : lazy_stack(rows);
  }

  /// A second file has the shape of each row.
  static std::vector<Tensor> read_rows(const fs::path& folder, const std::string& key, const Value& entry) {
    const Tensor table = map_tensor(place_of(folder, key, ".shape.memmap"), DType::Int64, io::to_dims(entry["shape"]));
    check<FileError>(table.dim() == 2 && table.numel() > 0, "the nested tensor '{}' has no table of shapes", key);
    const auto shape = [&](int64_t row) { return Dims(select(table, 0, row).to_vector<int64_t>()); };
    int64_t total = 0;
    for (int64_t row = 0; row < table.size(0); ++row) total = checked_add(total, shape(row).product());
    const Tensor all = map_tensor(place_of(folder, key, ".memmap"), labelled_dtype(entry["dtype"]), {total});
    std::vector<Tensor> rows;
    for (int64_t row = 0, start = 0; row < table.size(0); start += shape(row++).product())
      rows.push_back(view(narrow(all, 0, start, shape(row).product()), shape(row)));
    return rows;
  }

  Restorer restorer_;
};

}  // namespace

Item read_folder(const fs::path& folder) { return FolderReader().read(folder, {}); }

}  // namespace rush::tensordict
