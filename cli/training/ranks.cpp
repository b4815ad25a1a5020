#include "cli/training/ranks.h"

#include <filesystem>
#include <fstream>
#include <functional>
#include <span>

#include "cli/failure.h"
#include "rushlight/io/weights.h"

namespace rush::cli {

std::vector<int64_t> own_share(const std::vector<int64_t>& batch) {
  std::vector<int64_t> share;
  const int ranks = distributed::get_world_size();
  for (size_t i = distributed::get_rank(); i < batch.size(); i += ranks) share.push_back(batch[i]);
  return share;
}

void require_same_on_all_ranks(const std::string& settings) {
  const auto hash = static_cast<int64_t>(std::hash<std::string>()(settings));
  const std::vector<Tensor> hashes = distributed::all_gather(Tensor::from<int64_t>({hash}));
  for (size_t rank = 0; rank < hashes.size(); ++rank) {
    if (hashes[rank].item<int64_t>() != hash)
      fail("rank {} has other data or settings. Give every rank the same command and the same images", rank);
  }
}

std::optional<Value> load_from_first_rank(const std::string& path) {
  constexpr int64_t kAbsent = -1;
  const bool has_file = is_first_rank() && std::filesystem::exists(path);
  if (distributed::get_world_size() == 1) return has_file ? std::optional(load_weights(path)) : std::nullopt;

  const Tensor size =
      Tensor::from<int64_t>({has_file ? static_cast<int64_t>(std::filesystem::file_size(path)) : kAbsent});
  distributed::broadcast(size, 0);
  if (size.item<int64_t>() == kAbsent) return std::nullopt;
  std::vector<uint8_t> contents(size.item<int64_t>());
  if (has_file &&
      !std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(contents.data()), contents.size()))
    fail<FileError>("{} can't be read", path);
  distributed::broadcast(Tensor::wrap(contents.data(), {std::ssize(contents)}), 0);
  try {
    return load_weights(std::as_bytes(std::span(contents)));
  } catch (Error& error) {
    error.name_subject(path);
    throw;
  }
}

}  // namespace rush::cli
