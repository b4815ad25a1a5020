// How many threads the process should run, and what each core offers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rush {

constexpr int kMostThreads = 1024;

/// The cores that this process may run on, or fewer if its control groups grant it the time of fewer.
int available_cores();

/// The same, or what `OMP_NUM_THREADS` asks for if that is less.
int default_threads();

/// The bytes of a core's second-level cache, held to the range that the kernels' blocks suit: 256 KB to 2 MB.
int64_t core_cache_size();

/// The tightest CPU quota of a process's control groups and those above them, in cores and rounded up. `groups` is the
/// text of its /proc/self/cgroup, and `mount` is where the groups are mounted.
std::optional<int> cpu_quota(const std::string& groups, const std::string& mount);

/// The outermost level of a list of positive numbers such as "4,2". Nothing for any other text.
std::optional<int> parse_omp_num_threads(std::string_view text);

}  // namespace rush
