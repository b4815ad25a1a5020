#include "formats/csv.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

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

template <typename T>
std::optional<T> number_in(const std::string& cell, char mark) {
  const std::optional<std::string> text = respelled(cell, mark);
  if (!text) return std::nullopt;
  T number = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), number);
  return error == std::errc() && end == text->data() + text->size() ? std::optional(number) : std::nullopt;
}

bool is_numeric(const std::string& cell) { return number_in<double>(cell, '.') || number_in<double>(cell, ','); }

/// Whether it could be part of a title or a header. A row of missing values mustn't be passed over as one.
bool is_wording(const std::string& cell) {
  constexpr std::string_view kMissing[] = {"NA", "N/A", "n/a", "NULL", "null", "None", "-", "?"};
  const bool is_error = cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?') || cell == "#N/A");
  return !is_numeric(cell) && !is_error && std::ranges::count(kMissing, cell) == 0;
}

/// The rows below the last one of text that comes before any of numbers.
Rows data_rows(Rows rows) {
  size_t first = 0;
  for (size_t i = 0; i < rows.size() && !std::ranges::all_of(rows[i].cells, is_numeric); ++i) {
    if (std::ranges::all_of(rows[i].cells, is_wording)) first = i + 1;
  }
  check<FileError>(first < rows.size(), "it has no row of numbers");
  return rows.subspan(first);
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
  const auto is_whole = [](const std::string& cell) { return cell.find_first_not_of("-0123456789") == cell.npos; };
  const bool all_whole =
      std::ranges::all_of(data, [&](const CsvRow& row) { return std::ranges::all_of(row.cells, is_whole); });
  const auto may_be_one = [](const CsvRow& row) {
    return row.cells.size() == 1 || (row.cells.size() == 2 && !row.cells[1].starts_with('-'));
  };
  if (above != nullptr && delimiter == ',' && width == 2 && all_whole && std::ranges::all_of(data, may_be_one)) {
    refuse_cell(first, 0,
                "may be a number, or the part of one before a decimal comma. Name both columns, or use decimal points");
  }
  bool counts_up = width > 2 && !all_whole;
  for (size_t i = 0; i < width; ++i) counts_up = counts_up && first.cells[i] == std::to_string(i);
  if (counts_up)
    refuse_cell(first, 0, "may begin a row of data, or a header of the columns' numbers. Write a header of names");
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

Tensor read_csv(std::string_view file, DType dtype) {
  const CsvTable table = split_csv(file);
  const Rows data = data_rows(table.rows);
  check_heading(data.data() == table.rows.data() ? nullptr : data.data() - 1, data, table.delimiter);
  const char mark = decimal_mark(data, table.delimiter);
  return is_floating(dtype) || is_complex(dtype) ? parse_cells<double>(data, mark, dtype)
                                                 : parse_cells<int64_t>(data, mark, dtype);
}

}  // namespace rush::io
