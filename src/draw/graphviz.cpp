#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utf8.h>

#include <cerrno>
#include <map>

#include "base/check.h"
#include "base/mapped_file.h"
#include "base/output_file.h"
#include "core/format.h"
#include "formats/file_kind.h"
#include "rushlight/draw/picture.h"

namespace rush::draw {
namespace {

/// Graphviz also reads entities and backslash codes in a string.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char32_t c : utf8::utf8to32(utf8::replace_invalid(text))) {
    const bool is_control = c < ' ' || (c >= 0x7f && c < 0xa0);
    if (c == '"' || c == '\\') safe += '\\';
    utf8::append(is_control ? U'?' : c, safe);
    if (c == '&') safe += "amp;";
  }
  return safe;
}

/// The nodes of one module, and the modules in it.
struct Cluster {
  void write(std::string& text, int& count) const {
    text += nodes;
    for (const auto& [name, inner] : children) {
      text += fmt::format("subgraph cluster_{} {{\nlabel=\"{}\";\n", count++, escaped(name));
      inner.write(text, count);
      text += "}\n";
    }
  }

  std::string nodes;
  std::map<std::string, Cluster> children;
};

/// A file with no name, to stand for another program's input or output.
class AnonymousFile {
 public:
  AnonymousFile() { check<FileError>(descriptor >= 0, "no temporary file can be made"); }
  ~AnonymousFile() { close(descriptor); }
  AnonymousFile(const AnonymousFile&) = delete;
  AnonymousFile& operator=(const AnonymousFile&) = delete;

  const int descriptor = memfd_create("rushlight", MFD_CLOEXEC);
};

}  // namespace

std::string Picture::dot() const {
  constexpr const char* kStyles[] = {"shape=ellipse, fillcolor=\"#fff2cc\"", "fillcolor=white", "fillcolor=\"#dae8fc\"",
                                     "shape=ellipse, fillcolor=\"#d5e8d4\""};
  Cluster root;
  std::string edges;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Node& node = nodes_[i];
    std::string_view path = node.module;
    std::string label = escaped(node.label);
    if (node.kind == Node::Kind::Module) {
      label.insert(0, escaped(unqualified(path)) + ": ");
      path = qualifier(path);
    }
    Cluster* cluster = &root;
    for (size_t start = 0, end = 0; start < path.size(); start = end + 1) {
      end = std::min(path.find('.', start), path.size());
      cluster = &cluster->children[std::string(path.substr(start, end - start))];
    }
    cluster->nodes += fmt::format("n{} [label=\"{}{}\", {}];\n", i, label,
                                  node.type ? "\\n" + describe(*node.type) : "", kStyles[static_cast<int>(node.kind)]);
    for (const size_t input : node.inputs) edges += fmt::format("n{} -> n{};\n", input, i);
  }
  std::string text = fmt::format(
      "digraph \"{}\" {{\ngraph [fontname=Helvetica, fontsize=11, labeljust=l, color=gray, style=rounded, "
      "ranksep=0.25];\n"
      "node [fontname=Helvetica, fontsize=10, shape=box, style=\"rounded,filled\", height=0.3];\nedge "
      "[arrowsize=0.6];\n",
      escaped(title_));
  int clusters = 0;
  root.write(text, clusters);
  return text + edges + "}\n";
}

std::string Picture::svg() const {
  const AnonymousFile input, output;
  const std::string text = dot();
  check<FileError>(pwrite(input.descriptor, text.data(), text.size(), 0) == std::ssize(text),
                   "the graph can't be handed to Graphviz");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor, STDOUT_FILENO);
  const char* const command[] = {"dot", "-Tsvg", nullptr};
  pid_t child = 0;
  const int problem = posix_spawnp(&child, command[0], &actions, nullptr, const_cast<char* const*>(command), environ);
  posix_spawn_file_actions_destroy(&actions);
  check(problem == 0,
        "SVG needs Graphviz, whose `dot` isn't on the PATH. Install it (sudo apt-get install graphviz), or write a "
        ".dot file");
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  check(status == 0, "Graphviz failed to lay the graph out");
  return std::string(map_file(fmt::format("/proc/self/fd/{}", output.descriptor)).view());
}

void Picture::save(const std::string& path) const {
  check(path.ends_with(".dot") || path.ends_with(".svg"), "a picture is saved as .dot or .svg, not as {}", path);
  const std::string text = path.ends_with(".svg") ? svg() : dot();
  io::reading_file(path, [&] {
    OutputFile file(path);
    file.write(text);
    file.commit();
  });
}

}  // namespace rush::draw
