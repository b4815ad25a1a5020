#include "backends/cuda/kernel_cache.h"

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "base/check.h"
#include "base/mapped_file.h"
#include "base/output_file.h"
#include "base/parallel.h"

namespace rush::cuda {
namespace {

std::string cache_folder() {
  for (const auto& [variable, below] : {std::pair("RUSHLIGHT_CUDA_CACHE", ""),
                                        {"XDG_CACHE_HOME", "/rushlight/cuda"},
                                        {"HOME", "/.cache/rushlight/cuda"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return std::string(value) + below;
  }
  return {};
}

std::string fingerprint(std::string_view bytes) { return fmt::format("{:016x}", std::hash<std::string_view>()(bytes)); }

// A file holds its key, the binary's fingerprint and the binary. One that is damaged, or whose key only has the same
// fingerprint, counts as absent. Files appear whole, so processes that write the same one at once do no harm.

std::optional<std::string> read_binary(const std::string& path, std::string_view key) try {
  const Bytes file = map_file(path);
  const size_t start = key.size() + fingerprint({}).size();
  if (file.size() < start) return std::nullopt;
  const std::string_view binary = file.view().substr(start);
  if (!file.view().starts_with(std::string(key) + fingerprint(binary))) return std::nullopt;
  return std::string(binary);
} catch (const Error&) {
  return std::nullopt;
}

/// A folder that can't be written to only costs the next process its time.
void write_binary(const std::filesystem::path& path, const std::string& key, const std::string& binary) try {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  OutputFile file(path);
  file.write(key + fingerprint(binary) + binary);
  file.commit();
} catch (const Error&) {
  return;
}

}  // namespace

KernelCache::KernelCache(Runtime& runtime) : runtime_(runtime), folder_(cache_folder()) {}

std::vector<Function> KernelCache::load(std::span<const KernelSource> sources) {
  std::vector<const KernelSource*> missing;
  {
    const std::lock_guard lock(mutex_);
    for (const KernelSource& source : sources) {
      if (!functions_.contains(source.text)) missing.push_back(&source);
    }
  }
  std::vector<std::string> binaries(missing.size());
  parallel_tasks(missing.size(), [&](int64_t i, int /*worker*/) { binaries[i] = binary_of(missing[i]->text); });

  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < missing.size(); ++i) {
    const auto& [name, text] = *missing[i];
    if (!functions_.contains(text)) functions_.emplace(text, runtime_.load(binaries[i], name.c_str()));
  }
  std::vector<Function> functions;
  functions.reserve(sources.size());
  for (const KernelSource& source : sources) functions.push_back(functions_.at(source.text));
  return functions;
}

std::string KernelCache::binary_of(const std::string& source) const {
  if (folder_.empty()) return runtime_.compile(source);
  const std::string key = fmt::format("// {}\n{}", runtime_.toolchain(), source);
  const std::string path = fmt::format("{}/{}.kernel", folder_, fingerprint(key));
  if (std::optional<std::string> kept = read_binary(path, key)) return *std::move(kept);
  std::string binary = runtime_.compile(source);
  write_binary(path, key, binary);
  return binary;
}

}  // namespace rush::cuda
