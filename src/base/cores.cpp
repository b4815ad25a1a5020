#include "base/cores.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/fork.h"

namespace rush {
namespace {

/// Empty if there is no such file.
std::string text_of(const std::string& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

/// From a quota and its period. "max" and -1 stand for none.
std::optional<int> cores_granted(const std::string& text) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::istringstream(text) >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return std::min<int64_t>((quota - 1) / period + 1, kMostThreads);
}

int cores_in_affinity() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::clamp<int>(std::thread::hardware_concurrency(), 1, kMostThreads);
}

}  // namespace

std::optional<int> cpu_quota(const std::string& groups, const std::string& mount) {
  std::optional<int> tightest;
  std::istringstream lines(groups);
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string root = is_version_2 ? mount : mount + "/cpu";
    // A container may have its own group mounted as the root, and then only the last of these folders exists.
    if (!group.ends_with('/')) group += '/';
    for (; !group.empty(); group.pop_back()) {
      if (!group.ends_with('/')) continue;
      const std::string folder = root + group;
      const std::optional<int> cores =
          cores_granted(is_version_2 ? text_of(folder + "cpu.max")
                                     : text_of(folder + "cpu.cfs_quota_us") + text_of(folder + "cpu.cfs_period_us"));
      if (cores && (!tightest || *cores < *tightest)) tightest = cores;
    }
  }
  return tightest;
}

std::optional<int> parse_omp_num_threads(std::string_view text) {
  const auto skip_spaces = [&] { text.remove_prefix(std::min(text.find_first_not_of(" \t\n\v\f\r"), text.size())); };
  for (std::optional<int> outermost;; text.remove_prefix(1)) {
    skip_spaces();
    if (text.starts_with('+')) text.remove_prefix(1);
    int threads = 0;
    text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), threads).ptr - text.data());
    if (threads <= 0) return std::nullopt;
    if (!outermost) outermost = threads;
    skip_spaces();
    if (!text.starts_with(',')) return text.empty() ? outermost : std::nullopt;
  }
}

int available_cores() {
  const std::optional<int> quota = made_once([] { return cpu_quota(text_of("/proc/self/cgroup"), "/sys/fs/cgroup"); });
  return std::min(cores_in_affinity(), quota.value_or(kMostThreads));
}

int64_t core_cache_size() {
  return made_once([] {
    constexpr int64_t kUsual = 512;
    int64_t kilobytes = 0;
    std::istringstream(text_of("/sys/devices/system/cpu/cpu0/cache/index2/size")) >> kilobytes;
    return 1024 * (kilobytes > 0 ? std::clamp<int64_t>(kilobytes, 256, 2048) : kUsual);
  });
}

int default_threads() {
  const char* asked = std::getenv("OMP_NUM_THREADS");
  return std::min(available_cores(), parse_omp_num_threads(asked != nullptr ? asked : "").value_or(kMostThreads));
}

}  // namespace rush
