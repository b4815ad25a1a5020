#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "program/ir/class.h"
#include "program/source/ast.h"

namespace rush::scripting {

class Library;

/// A `class` or a `def` at the top of a source file.
struct Definition {
  enum class Kind : uint8_t { Function, Module, Class, Interface, NamedTuple, Enum };

  Kind kind;
  std::string name;  ///< Qualified.
  std::string file;
  const Stmt* source;
  Library* library;  ///< Where the names in its source are defined.
};

/// Where generated code comes from, for messages.
struct Origin {
  std::string label;
  std::string file;
  std::vector<int> lines;  ///< One for each line of the `def`.
};
/// By the qualified names of functions and methods.
using Origins = std::map<std::string, Origin>;
using Links = std::map<std::string, const Definition*>;

/// The code of one archive. The definition `a.b.C` lies in the file `a/b.py`, which is parsed when something in it is
/// first asked for. The library owns the functions that its classes and graphs point to. Any thread may use it.
class Library {
 public:
  /// Gives the text of a file, if there is such a file.
  using Reader = std::function<std::optional<std::string>(const std::string& file)>;

  /// The newest version of the archive format.
  static constexpr int64_t kLatestVersion = 10;

  /// `version` is that of the archive's format, which says what some operators meant when it was written.
  explicit Library(Reader read, int64_t version = kLatestVersion) : read_(std::move(read)), version_(version) {}

  int64_t version() const { return version_; }

  /// What the code calls `CONSTANTS.c0` and so on. They are set once, while the archive is being opened.
  const std::vector<Value>& constants() const { return constants_; }
  void set_constants(std::vector<Value> constants) { constants_ = std::move(constants); }

  void set_origins(Origins origins) { origins_ = std::move(origins); }
  /// Has each name stand for a definition in another library, which must outlive this one.
  void set_links(Links links) { links_ = std::move(links); }

  /// Null if nothing has that qualified name.
  const Definition* find(const std::string& name);
  /// These throw if nothing of the right kind has the name.
  const Definition& definition(const std::string& name);
  std::shared_ptr<const ir::Class> class_named(const std::string& name);
  const ir::Function& function_named(const std::string& name);

  /// Adds a method if `owner` is a class, and otherwise the function that `owner` is.
  const ir::Function& add_function(const Definition& owner, const Stmt& def);
  /// The same for one that has no source.
  ir::Function& add_function(const Definition& owner, Signature signature, std::function<ir::Graph()> build);

  /// The text of a `def` or a `class` in the file of `owner`, from that word on.
  std::string_view text_of(const Definition& owner, const Stmt& stmt);

 private:
  struct File {
    std::string text;
    std::vector<Stmt> statements;
  };

  void parse_file(const std::string& package);

  Reader read_;
  int64_t version_;
  std::vector<Value> constants_;
  Origins origins_;
  Links links_;

  RecursiveMutex mutex_;
  std::map<std::string, std::unique_ptr<File>> files_;  // By package. Null where there is no file.
  std::map<std::string, Definition> definitions_;
  std::map<std::string, std::shared_ptr<const ir::Class>> classes_;
  std::map<std::string, const ir::Function*> free_functions_;
  std::deque<ir::Function> functions_;
};

}  // namespace rush::scripting
