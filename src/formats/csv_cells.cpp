#include "formats/csv_cells.h"

#include <utf8.h>

#include <algorithm>
#include <utility>

#include "base/ascii.h"
#include "base/check.h"

namespace rush::io {
namespace {

/// Only a table's numbers and punctuation matter, so text in an 8-bit encoding passes as it is.
std::string as_narrow_text(std::string_view file) try {
  if (utf8::starts_with_bom(file)) return std::string(file.substr(3));
  if (!file.starts_with("\xff\xfe") && !file.starts_with("\xfe\xff")) return std::string(file);
  const size_t low = file[0] == '\xff' ? 0 : 1;
  std::u16string units;
  for (size_t i = 2; i + 1 < file.size(); i += 2) {
    units += static_cast<char16_t>(static_cast<uint8_t>(file[i + 1 - low]) << 8 | static_cast<uint8_t>(file[i + low]));
  }
  return utf8::utf16to8(units);
} catch (const utf8::invalid_utf16&) {
  fail<FileError>("it is damaged: it starts as UTF-16, but holds half of a surrogate pair");
}

/// The last line is data, where a title or a header may hold any punctuation.
char find_delimiter(std::string_view text) {
  const size_t last = text.find_last_not_of("\r\n \t,;\"\x1a");
  const size_t begin = last == text.npos ? 0 : text.find_last_of("\r\n", last) + 1;
  const std::string_view line = text.substr(begin, text.find_first_of("\r\n", begin) - begin);
  if (line.find(';') != line.npos) return ';';
  const std::string_view inner = text.substr(begin, last + 1 - begin);
  return inner.find('\t') != inner.npos && inner.find(",\t") == inner.npos ? '\t' : ',';
}

std::string trimmed(std::string_view cell) {
  constexpr std::string_view kBlanks = " \t\x1a";
  cell.remove_prefix(std::min(cell.find_first_not_of(kBlanks), cell.size()));
  return std::string(cell.substr(0, cell.find_last_not_of(kBlanks) + 1));
}

}  // namespace

CsvTable split_csv(std::string_view file) {
  const std::string text = as_narrow_text(file) + '\n';
  const bool is_declared = text.starts_with("sep=");  // As Excel reads it.
  CsvTable table{is_declared ? text[4] : find_delimiter(text)};
  CsvRow row{1};
  std::string cell;
  bool is_quoted = false;
  bool is_blank = true;
  int64_t line = 1;
  for (size_t i = is_declared ? 5 : 0; i < text.size(); ++i) {
    const char c = text[i];
    // Python's csv module ends lines in "\r\r\n" on Windows, unless it is told not to.
    if (c == '\r' && (text[i + 1] == '\n' || text.compare(i, 3, "\r\r\n") == 0)) continue;
    const bool ends_line = c == '\n' || c == '\r';
    if (ends_line) ++line;
    if (c == table.delimiter || (!is_space(c) && c != '\x1a')) is_blank = false;
    if (c == '"' && is_quoted) {
      is_quoted = text[i + 1] == '"';
      if (is_quoted) cell += text[++i];
    } else if (c == '"' && cell.size() < 8 && trimmed(cell).empty()) {
      is_quoted = true;
    } else if (is_quoted || (c != table.delimiter && !ends_line)) {
      cell += c;
    } else {
      row.cells.push_back(trimmed(std::exchange(cell, {})));
      if (!ends_line) continue;
      row.ends_in_empty_cell = row.cells.back().empty();
      while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
      if (!is_blank) table.rows.push_back(std::move(row));
      row = {.line = line, .follows_blank_line = std::exchange(is_blank, true)};
    }
  }
  check<FileError>(!is_quoted, "line {}, column {}: a quotation mark is never closed", row.line, row.cells.size() + 1);
  return table;
}

}  // namespace rush::io
