#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "base/mapped_file.h"
#include "formats/binary.h"
#include "formats/zip_writer.h"

// Builds the files that the tests of io, script and archive read.

namespace rush::fixtures {

/// Matches a callable that throws an `E` whose message contains `text`.
template <typename E = FileError>
auto Refused(const std::string& text) {
  return testing::ThrowsMessage<E>(testing::HasSubstr(text));
}

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(testing::TempDir() + "rushlight-XXXXXX") {
    check(mkdtemp(path_.data()) != nullptr, "{} can't be made", path_);
  }
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  /// Returns the path.
  std::string write(const std::string& name, std::string_view bytes) const {
    std::ofstream(*this / name, std::ios::binary) << bytes;
    return *this / name;
  }

 private:
  std::string path_;
};

inline std::string contents_of(const std::string& path) { return std::string(map_file(path).view()); }

using Records = std::vector<std::pair<std::string, std::string>>;

inline std::string zip_of(const Records& records) {
  const TemporaryFolder folder;
  OutputFile file(folder / "zip");
  io::ZipWriter zip(file);
  for (const auto& [name, contents] : records) zip.add(name, {contents});
  zip.finish();
  file.commit();
  return contents_of(folder / "zip");
}

/// Pieces of pickles, each of which leaves one value on the stack.
namespace pickled {

inline std::string integer(int32_t number) { return "J" + io::pack(number); }
inline std::string text(const std::string& text) { return "X" + io::pack(static_cast<uint32_t>(text.size())) + text; }
inline std::string global(const std::string& module, const std::string& name) {
  return "c" + module + "\n" + name + "\n";
}
inline std::string tuple(const std::string& items) { return "(" + items + "t"; }
inline std::string list(const std::string& items) { return "](" + items + "e"; }
inline std::string dict(const std::string& keys_and_values) { return "}(" + keys_and_values + "u"; }
inline std::string call(const std::string& callee, const std::string& arguments) {
  return callee + tuple(arguments) + "R";
}

inline std::string object(const std::string& name, const std::string& state) {
  return global("__torch__", name) + ")\x81" + state + "b";
}

/// A float32 vector in the storage `key`, which was on a GPU.
inline std::string tensor(const std::string& key, int32_t size, int32_t offset = 0, int32_t stride = 1) {
  const std::string id = text("storage") + global("torch", "FloatStorage") + text(key) + text("cuda:0") + integer(size);
  return call(global("torch._utils", "_rebuild_tensor_v2"),
              tuple(id) + "Q" + integer(offset) + tuple(integer(size)) + tuple(integer(stride)) + "\x89}");
}

/// The whole pickle of a value.
inline std::string whole(const std::string& value) { return "\x80\x02" + value + "."; }

}  // namespace pickled
}  // namespace rush::fixtures
