#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rush::io {

/// A line of a table that isn't blank. Its cells are unquoted and trimmed.
struct CsvRow {
  int64_t line;
  std::vector<std::string> cells;
};

struct CsvTable {
  char delimiter;
  std::vector<CsvRow> rows;
};

/// Cuts UTF-8 text, or UTF-16 with a byte order mark, into cells at semicolons, tabs or commas.
CsvTable split_csv(std::string_view file);

}  // namespace rush::io
