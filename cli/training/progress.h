#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

#include "cli/training/ranks.h"

namespace rush::cli {

/// A bar on stderr, if that is a terminal. It leaves no trace.
class Progress {
 public:
  Progress(std::string title, int64_t total) : title_(std::move(title)), total_(total) {}
  ~Progress() {
    if (is_shown_) std::fputs("\r\033[K", stderr);
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(int64_t count, const std::string& status = {}) {
    constexpr int64_t kWidth = 24;
    done_ += count;
    if (is_shown_)
      fmt::print(stderr, "\r\033[K{} [{:<{}}] {}/{} {}", title_, std::string(kWidth * done_ / total_, '#'), kWidth,
                 done_, total_, status);
  }

 private:
  std::string title_;
  int64_t total_;
  int64_t done_ = 0;
  bool is_shown_ = isatty(STDERR_FILENO) != 0 && is_first_rank();
};

}  // namespace rush::cli
