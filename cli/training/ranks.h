// How the processes that `mpirun` started share a run of `finetune`. A process on its own is the only rank.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/terminal.h"
#include "rushlight/core/value.h"
#include "rushlight/distributed/collectives.h"

namespace rush::cli {

/// The first rank alone prints, and reads and writes the results.
inline bool is_first_rank() { return distributed::get_rank() == 0; }

/// Says on stderr what every rank would say.
template <typename... Args>
void say_once(fmt::format_string<const Args&...> text, const Args&... args) {
  if (is_first_rank()) say(stderr, text, args...);
}

/// This rank's samples of a batch. There may be none.
std::vector<int64_t> own_share(const std::vector<int64_t>& batch);

/// Throws unless every rank has these settings.
void require_same_on_all_ranks(const std::string& settings);

/// The weights in the first rank's file, if it has one. The others may be on machines that can't see it.
std::optional<Value> load_from_first_rank(const std::string& path);

}  // namespace rush::cli
