#include "formats/csv.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/ascii.h"
#include "base/check.h"
#include "core/format.h"
#include "formats/csv_cells.h"
#include "rushlight/core/value.h"

namespace rush::io {
namespace {

using Rows = std::span<const CsvRow>;

[[noreturn]] void refuse_cell(const CsvRow& row, size_t column, std::string_view problem) {
  const std::string shown =
      column < row.cells.size() && !row.cells[column].empty() ? describe(row.cells[column]) : "the empty cell";
  fail<FileError>("line {}, column {}: {} {}", row.line, column + 1, shown, problem);
}

/// The cell as C++ writes numbers, if `mark` is its decimal mark and the other one parts its thousands properly.
std::optional<std::string> respelled(std::string cell, char mark) {
  if (cell.starts_with("\xe2\x88\x92")) cell.replace(0, 3, "-");  // The typographer's minus.
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.erase(0, 1);
  const char grouping = mark == '.' ? ',' : '.';
  // Many languages part thousands by a space that doesn't break: a narrow one, or a wide one in UTF-8 or Latin-1.
  for (const std::string_view space : {"\xe2\x80\xaf", "\xc2\xa0", "\xa0"}) {
    for (size_t at = cell.find(space); at != cell.npos; at = cell.find(space, at))
      cell.replace(at, space.size(), 1, grouping);
  }
  const size_t begin = cell.starts_with('-') ? 1 : 0;
  const size_t end = std::min(cell.find_first_not_of(std::string("0123456789") + grouping, begin), cell.size());
  if (cell.find(grouping) != cell.npos) {
    if (cell[begin] == '0' || cell[begin] == grouping || cell.find(grouping, end) != cell.npos) return std::nullopt;
    for (size_t i = begin; i < end; ++i) {
      if ((cell[i] == grouping) != ((end - i) % 4 == 0)) return std::nullopt;
    }
    std::erase(cell, grouping);
  }
  std::ranges::replace(cell, mark, '.');
  return cell;
}

/// As Python, R, spreadsheets and JSON write them.
std::optional<bool> truth_in(std::string_view cell) {
  if (cell == "True" || cell == "TRUE" || cell == "true") return true;
  if (cell == "False" || cell == "FALSE" || cell == "false") return false;
  return std::nullopt;
}

template <typename T>
std::optional<T> number_in(const std::string& cell, char mark) {
  if (const std::optional<bool> truth = truth_in(cell)) return static_cast<T>(*truth);
  const std::optional<std::string> text = respelled(cell, mark);
  if (!text) return std::nullopt;
  T number = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), number);
  return error == std::errc() && end == text->data() + text->size() ? std::optional(number) : std::nullopt;
}

bool is_numeric(const std::string& cell) { return number_in<double>(cell, '.') || number_in<double>(cell, ','); }

/// Whether it stands for a sample's value, although it may be no number: a missing value, a spreadsheet's error, or
/// digits with no word, as in "12%" or "1 234".
bool is_value(const std::string& cell) {
  constexpr std::string_view kMissing[] = {"NA",   "N/A",  "n/a",  "#NA", "#N/A", "<NA>", "NaT",
                                           "NULL", "null", "None", "-",   "?",    ".",    "\\N"};
  const bool is_error = cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'));
  const size_t start = cell.find_first_not_of("+-.($ ");
  const auto spells_word = [](char c) { return is_letter(c) && c != 'e' && c != 'E'; };
  const bool is_figure = start != cell.npos && is_digit(cell[start]) && std::ranges::none_of(cell, spells_word);
  const bool is_wide_figure = cell >= "\xef\xbc\x90" && cell < "\xef\xbc\x9a";  // It starts with a full-width digit.
  return is_numeric(cell) || is_error || is_figure || is_wide_figure || std::ranges::count(kMissing, cell) > 0;
}

/// Whether it could be a title or a header: it has a word, and nothing that only a sample would have.
bool is_wording(const CsvRow& row) {
  const auto is_word = [](const std::string& cell) { return !cell.empty() && !is_value(cell); };
  const auto is_number = [](const std::string& cell) { return is_numeric(cell) && !truth_in(cell); };
  return std::ranges::any_of(row.cells, is_word) && std::ranges::none_of(row.cells, is_number);
}

/// How many rows there are down to the last one of text that comes before any of numbers.
size_t count_heading(Rows rows) {
  const auto is_sample = [](const CsvRow& row) {
    return !row.cells.empty() && std::ranges::all_of(row.cells, is_numeric);
  };
  size_t count = 0;
  for (size_t i = 0; i < rows.size() && !is_sample(rows[i]); ++i) {
    if (is_wording(rows[i])) count = i + 1;
  }
  // Below a title that is narrower than the table, and so no header, a spreadsheet saves a gap as empty cells.
  if (count > 0 && rows[count - 1].cells.size() == 1) {
    const auto next =
        std::find_if(rows.begin() + count, rows.end(), [](const CsvRow& row) { return !row.cells.empty(); });
    if (next != rows.end() && next->cells.size() > 1) count = next - rows.begin();
  }
  check<FileError>(count < rows.size(), "it has no row of numbers that are parted by commas, semicolons or tabs");
  return count;
}

std::string heading_remark(Rows heading) {
  constexpr size_t kMostLines = 8;
  constexpr size_t kMostCells = 3;
  const auto show = [&](const CsvRow& row) {
    const auto first = std::span(row.cells).first(std::min(row.cells.size(), kMostCells));
    const std::string cells = join(first, [](const std::string& cell) { return repr(cell.substr(0, 60)); });
    return fmt::format("\n  line {}: {}{}", row.line, cells.empty() ? "empty cells" : cells,
                       first.size() < row.cells.size() ? ", ..." : "");
  };
  const Rows shown = heading.first(std::min(heading.size(), kMostLines));
  return fmt::format(
      "taken as a title or a header, and not as samples:{}{}", join(shown, show, ""),
      shown.size() < heading.size() ? fmt::format("\n  and so on, to line {}", heading.back().line) : "");
}

/// A row of empty cells is a sample whose values are missing, and so is a blank line in a table of one column. To pass
/// over either would put the results after it out of line with the table.
void check_no_gaps(Rows data, bool has_heading) {
  constexpr std::string_view kAdvice = "Write nan for a missing value, or remove the line";
  for (const CsvRow& row : data) {
    check<FileError>(!row.cells.empty(), "line {}: all its cells are empty. {}", row.line, kAdvice);
    check<FileError>(!row.follows_blank_line || data[0].cells.size() > 1 || (&row == data.data() && !has_heading),
                     "line {}: it is blank, which in a table of one column may be a missing value. {}", row.line - 1,
                     kAdvice);
  }
}

bool has_only_whole_numbers(Rows data) {
  const auto is_whole = [](const std::string& cell) { return cell.find_first_not_of("-0123456789") == cell.npos; };
  return std::ranges::all_of(data, [&](const CsvRow& row) { return std::ranges::all_of(row.cells, is_whole); });
}

/// `above` is the row before the data, or null.
void check_heading(const CsvRow* above, Rows data, char delimiter) {
  const CsvRow& first = data[0];
  const size_t width = first.cells.size();
  if (above != nullptr && above->cells.size() > 1) {
    check<FileError>(above->cells.size() == width,
                     "line {}, column {}: the header names {} columns, but line {} has {}", above->line,
                     std::min(above->cells.size(), width) + 1, above->cells.size(), first.line, width);
    if (above->cells[0].empty()) refuse_cell(*above, 0, "may head the rows' numbers. Remove the column, or name it");
    return;
  }
  const auto may_be_one = [](const CsvRow& row) {
    return row.cells.size() == 1 || (row.cells.size() == 2 && !row.cells[1].starts_with('-'));
  };
  if (above != nullptr && delimiter == ',' && width == 2 && has_only_whole_numbers(data) &&
      std::ranges::all_of(data, may_be_one)) {
    refuse_cell(first, 0,
                "may be a number, or the part of one before a decimal comma. Name both columns, or use decimal points");
  }
}

/// Whether the first row is the header that pandas gives columns with no names, if it isn't a sample.
bool starts_with_column_numbers(Rows data) {
  for (size_t i = 0; i < data[0].cells.size(); ++i) {
    if (data[0].cells[i] != std::to_string(i)) return false;
  }
  return data.size() > 1;
}

/// The first cell that can be read in only one way settles it for the file.
char decimal_mark(Rows data, char delimiter) {
  std::optional<std::pair<const CsvRow*, size_t>> doubtful;
  for (const CsvRow& row : data) {
    for (size_t column = 0; column < row.cells.size(); ++column) {
      const std::string& cell = row.cells[column];
      const bool by_point = number_in<double>(cell, '.').has_value();
      if (by_point != number_in<double>(cell, ',').has_value()) return by_point ? '.' : ',';
      // Where commas part the cells, a point is a decimal one.
      const bool has_mark = cell.find_first_of(delimiter == ',' ? "," : ".,") != cell.npos;
      if (by_point && has_mark && !doubtful) doubtful = {&row, column};
    }
  }
  if (!doubtful) return '.';
  refuse_cell(
      *doubtful->first, doubtful->second,
      "may have decimals or thousands. Save the numbers with more or fewer decimals, and no thousands separator");
}

template <typename T>
Tensor parse_cells(Rows data, char mark, DType dtype) {
  const size_t width = data[0].cells.size();
  std::vector<T> numbers;
  for (const CsvRow& row : data) {
    for (size_t column = 0; column < std::max(width, row.cells.size()); ++column) {
      if (column >= width)
        refuse_cell(row, column, fmt::format("lies beyond the {} columns of line {}", width, data[0].line));
      const std::string& cell = column < row.cells.size() ? row.cells[column] : std::string();
      if (const std::optional<T> number = number_in<T>(cell, mark)) {
        numbers.push_back(*number);
      } else if (!is_numeric(cell)) {
        refuse_cell(row, column, "is not a number");
      } else {
        refuse_cell(row, column,
                    number_in<double>(cell, mark)
                        ? fmt::format("is no {}", dtype)
                        : fmt::format("doesn't have the decimal mark '{}' of the cells before it", mark));
      }
    }
  }
  const Tensor result = Tensor::from(numbers, {std::ssize(data), static_cast<int64_t>(width)}).dense_copy(dtype);
  const std::vector<T> kept = result.to_vector<T>();
  for (size_t i = 0; i < kept.size(); ++i) {
    const bool fits =
        std::is_integral_v<T> ? kept[i] == numbers[i] : std::isfinite(kept[i]) == std::isfinite(numbers[i]);
    if (!fits) refuse_cell(data[i / width], i % width, fmt::format("doesn't fit {}", dtype));
  }
  return result;
}

}  // namespace

CsvReading read_csv(std::string_view file, DType dtype) {
  const CsvTable table = split_csv(file);
  const Rows heading = Rows(table.rows).first(count_heading(table.rows));
  const Rows data = Rows(table.rows).subspan(heading.size());
  check_no_gaps(data, !heading.empty());
  check_heading(heading.empty() ? nullptr : &heading.back(), data, table.delimiter);

  CsvReading reading;
  if (!heading.empty()) reading.remarks.push_back(heading_remark(heading));
  const bool has_names = !heading.empty() && heading.back().cells.size() == data[0].cells.size();
  if (!has_names && starts_with_column_numbers(data)) {
    // Many a table starts with 0, or with whole numbers that count up. A longer count above fractions is no accident.
    if (data[0].cells.size() > 2 && !has_only_whole_numbers(data))
      refuse_cell(data[0], 0, "may begin a row of data, or a header of the columns' numbers. Write a header of names");
    reading.remarks.push_back(fmt::format(
        "line {} is taken as a sample. If it is a header of the columns' numbers, write names instead", data[0].line));
  }
  if (!has_names && std::ranges::all_of(data, &CsvRow::ends_in_empty_cell))
    reading.remarks.emplace_back("every row ends in an empty cell, which is not taken as a column");
  const char mark = decimal_mark(data, table.delimiter);
  reading.samples = is_floating(dtype) || is_complex(dtype) ? parse_cells<double>(data, mark, dtype)
                                                            : parse_cells<int64_t>(data, mark, dtype);
  return reading;
}

}  // namespace rush::io
