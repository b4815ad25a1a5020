#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rush::io {

/// A line of a table that isn't blank, though all its cells may be empty. They are unquoted and trimmed, and the empty
/// ones at its end are left out.
struct CsvRow {
  int64_t line;
  std::vector<std::string> cells;
  bool follows_blank_line = false;
  bool ends_in_empty_cell = false;
};

struct CsvTable {
  char delimiter;
  std::vector<CsvRow> rows;
};

/// Cuts UTF-8 text, or UTF-16 with a byte order mark, into cells at semicolons, tabs or commas.
CsvTable split_csv(std::string_view file);

}  // namespace rush::io
