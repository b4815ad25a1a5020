#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "program/source/library.h"

namespace rush::scripting {

/// Collects the code of an archive that is being saved. Whatever is asked for by name is added, with all that it uses.
/// The code may come from several libraries and from none, so a name that is taken is mangled, as PyTorch does it.
class SourceWriter {
 public:
  SourceWriter();

  /// A class as it was declared, but that `field_types` gives the annotation of each field that isn't empty there.
  std::string class_name(const ir::Class& cls, std::vector<std::string> field_types = {});
  std::string function_name(const ir::Function& function);
  /// `library` defines the classes, interfaces and enums that the type names. Throws for what TorchScript can't
  /// express.
  std::string annotation(const Type& type, Library* library);
  /// An expression for a constant.
  std::string literal(const Value& value, Library* library);
  /// Notes that the code calls `callee`, such as "torch.div", and means the operator `meant` by it.
  void require_meaning(std::string_view callee, std::string_view meant);
  /// What to call in place of `view` with a dtype, which TorchScript would take for a size. It makes a copy, so
  /// `finish` throws if any code could tell the difference by writing to a tensor.
  std::string view_as_dtype();
  /// What to call in place of an operator that plain PyTorch lacks, if it has a `plain_form`.
  std::optional<std::string> in_place_of(std::string_view operator_name);
  /// Notes whether a call of the operator writes to a tensor.
  void note_writes(std::string_view name, bool has_out);

  /// The files, by their paths under `code/`. This completes `constants()` and `version()`.
  std::map<std::string, std::string> finish();
  const std::vector<Value>& constants() const { return constants_; }
  /// The latest version of the format in which all the code means what it should.
  int64_t version() const { return *versions_.rbegin(); }

 private:
  using Body = std::function<std::string(const std::string& name)>;
  using Key = std::pair<const void*, std::vector<std::string>>;

  /// The name of the definition known by `key`. If it is new, `body` will be asked for its text.
  std::string define(const Key& key, std::string_view wanted_name, Body body);
  std::string definition_name(const Definition& definition);
  std::string table_entry(const Value& constant);
  std::string constant_type(const Value& value, Library* library);
  std::string named_tuple(const Type& type, Library* library);
  std::string class_text(const ir::Class& cls, const std::string& name, const std::vector<std::string>& field_types);
  /// The text of a `def` or a `class`, with the names and constants in it changed to this archive's.
  std::string copy(const ir::Function::Source& source, const std::string& own_name, size_t margin = 0);

  std::map<Key, std::string> names_;
  std::set<std::string> taken_;
  std::deque<std::pair<std::string, Body>> pending_;
  std::set<Library*> libraries_;
  std::vector<Value> constants_;
  std::map<const void*, size_t> constant_numbers_;
  std::set<int64_t> versions_;
  int open_classes_ = 0;
  bool views_as_dtype_ = false;
  bool writes_ = false;
};

/// PyTorch expects every module to have `training`, so the declaration of one that lacks it ends with that field.
bool lacks_training_flag(const ir::Class& cls);

}  // namespace rush::scripting
