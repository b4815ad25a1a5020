#include "program/source/library.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "program/source/declarations.h"
#include "program/source/intrinsics.h"
#include "program/source/lexer.h"
#include "program/source/lower.h"
#include "program/source/spelling.h"

namespace rush::scripting {
namespace {

Definition::Kind kind_of(const Stmt& stmt, std::string_view file) {
  if (stmt.kind == Stmt::Kind::Def) return Definition::Kind::Function;
  if (stmt.extras.empty()) return Definition::Kind::Class;
  const Expr& base = stmt.extras[0];
  if (base.is_name("Module")) return Definition::Kind::Module;
  if (base.is_name("NamedTuple")) return Definition::Kind::NamedTuple;
  if (base.is_name("Enum")) return Definition::Kind::Enum;
  if (base.is_name("Interface") || base.is_name("ModuleInterface")) return Definition::Kind::Interface;
  throw SyntaxError(file, stmt.line, fmt::format("{} has a base class, which TorchScript doesn't allow", stmt.name));
}

void renumber(ir::Block& block, const Origin& origin, int first_line) {
  for (ir::Node& node : block.nodes) {
    const size_t position = node.line - first_line;
    node.line = position < origin.lines.size() ? origin.lines[position] : 0;
    for (ir::Block& inner : node.blocks) renumber(inner, origin, first_line);
  }
}

}  // namespace

void Library::parse_file(const std::string& package) {
  const std::string path = file_defining(package + ".");
  std::optional<std::string> text = read_(path);
  std::unique_ptr<File> file;
  std::map<std::string, Definition> found;
  if (text) {
    file = std::make_unique<File>(File{.text = std::move(*text)});
    file->statements = parse_outline(file->text, path);
    for (const Stmt& stmt : file->statements) {
      // All else that archives have here is imports, and before PyTorch 1.5 `op_version_set = 1`.
      if (stmt.kind != Stmt::Kind::Def && stmt.kind != Stmt::Kind::Class) continue;
      const std::string name = fmt::format("{}.{}", package, stmt.name);
      found.insert_or_assign(name, Definition{kind_of(stmt, path), name, path, &stmt, this});
    }
  }
  files_.emplace(package, std::move(file));
  definitions_.merge(found);  // They point into the file, so they come after all that can fail.
}

const Definition* Library::find(const std::string& name) {
  if (const auto link = links_.find(name); link != links_.end()) return link->second;
  const std::lock_guard lock(mutex_);
  const std::string package = name.substr(0, name.rfind('.'));
  if (!files_.contains(package)) parse_file(package);
  const auto found = definitions_.find(name);
  return found == definitions_.end() ? nullptr : &found->second;
}

const Definition& Library::definition(const std::string& name) {
  const Definition* found = find(name);
  check<FileError>(found != nullptr, "the archive's code doesn't define {}", name);
  return *found;
}

std::shared_ptr<const ir::Class> Library::class_named(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const ir::Class>& cls = classes_[name];
  if (!cls) {
    const Definition& found = definition(name);
    check<FileError>(found.kind == Definition::Kind::Module || found.kind == Definition::Kind::Class,
                     "{} is not a class of objects", name);
    cls = found.library == this ? declare_class(*this, found) : found.library->class_named(found.name);
  }
  return cls;
}

const ir::Function& Library::function_named(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const ir::Function*& function = free_functions_[name];
  if (function == nullptr) {
    const Definition& found = definition(name);
    check<FileError>(found.kind == Definition::Kind::Function, "{} is not a function", name);
    function = found.library == this ? &add_function(found, *found.source) : &found.library->function_named(found.name);
  }
  return *function;
}

const ir::Function& Library::add_function(const Definition& owner, const Stmt& def) {
  const bool is_method = owner.kind != Definition::Kind::Function;
  Signature signature = declare_signature(*this, def, is_method);
  const auto found = origins_.find(is_method ? fmt::format("{}.{}", owner.name, def.name) : owner.name);
  const Origin* origin = found == origins_.end() ? nullptr : &found->second;
  const auto build = [this, &owner, &def, origin] {
    ir::Graph graph = lower(*this, def, owner.file);
    if (std::optional<ir::Graph> replaced = as_intrinsic(owner.name, graph)) return std::move(*replaced);
    if (origin != nullptr) renumber(graph.body, *origin, def.line);
    return graph;
  };
  const std::lock_guard lock(mutex_);
  ir::Function& function = origin != nullptr
                               ? functions_.emplace_back(origin->label, origin->file, std::move(signature), build)
                               : add_function(owner, std::move(signature), build);
  function.source = {this, &owner, &def};
  return function;
}

std::string_view Library::text_of(const Definition& owner, const Stmt& stmt) {
  const std::lock_guard lock(mutex_);
  const std::string_view file = files_.at(owner.name.substr(0, owner.name.rfind('.')))->text;
  const size_t keyword = file.rfind(stmt.kind == Stmt::Kind::Def ? "def" : "class", stmt.name.data() - file.data() - 1);
  return {file.data() + keyword, stmt.body_text.data() + stmt.body_text.size()};
}

ir::Function& Library::add_function(const Definition& owner, Signature signature, std::function<ir::Graph()> build) {
  const std::lock_guard lock(mutex_);
  std::string name(unqualified(owner.name));
  if (owner.kind != Definition::Kind::Function) name += "." + signature.name;
  return functions_.emplace_back(std::move(name), owner.file, std::move(signature), std::move(build));
}

}  // namespace rush::scripting
