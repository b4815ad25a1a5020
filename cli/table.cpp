#include "cli/table.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>

#include "cli/terminal.h"

namespace rush::cli {
namespace {

/// To three significant digits, in the first of the units, each a thousand times the last, that keeps it short.
std::string in_units(double quantity, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; quantity >= 999.5 && unit + 1 != units.end(); ++unit) quantity /= 1000;
  return fmt::format("{:.{}f} {}", quantity, quantity < 9.995 ? 2 : quantity < 99.95 ? 1 : 0, *unit);
}

size_t count_characters(std::string_view text) { return utf8::distance(text.begin(), text.end()); }

}  // namespace

void print_table(Table rows, std::string_view alignment) {
  for (auto& row : rows) {
    for (std::string& cell : row) cell = printable(cell);
  }
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], count_characters(row[c]));
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t c = 0; c < row.size(); ++c) {
      const std::string padding(widths[c] - count_characters(row[c]), ' ');
      line += (alignment[c] == '>' ? padding + row[c] : row[c] + padding) + "  ";
    }
    fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
  }
}

std::string show_count(int64_t count) {
  return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", show_count(count / 1000), count % 1000);
}

std::string show_bytes(int64_t bytes) {
  return bytes < 1000 ? fmt::format("{} B", bytes) : in_units(bytes, {"B", "kB", "MB", "GB"});
}

std::string show_seconds(double seconds) { return in_units(seconds * 1e6, {"us", "ms", "s"}); }

}  // namespace rush::cli
