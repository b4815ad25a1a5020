// Tensors as libtorch prints them.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>

#include "crossing.h"
#include "rushlight/libtorch/functions.h"

namespace rush::libtorch {
namespace {

using Numbers = std::span<const double>;

/// How all the numbers of a vector or a matrix are written.
struct Notation {
  std::string text_of(double number) const {
    const double scaled = number / scale;
    if (style == 'g') return fmt::format("{:>{}g}", scaled, width);
    return style == 'e' ? fmt::format("{:>{}.4e}", scaled, width) : fmt::format("{:>{}.4f}", scaled, width);
  }
  std::string scale_line() const { return scale == 1 ? "" : fmt::format("{} *\n", scale); }

  char style;
  int width;
  double scale = 1;
};

Notation notation_for(Numbers numbers) {
  bool are_whole = true;
  double least = HUGE_VAL, most = 0;
  for (const double number : numbers) {
    if (!std::isfinite(number)) continue;
    are_whole = are_whole && number == std::ceil(number);
    least = std::min(least, std::abs(number));
    most = std::max(most, std::abs(number));
  }
  const auto digits = [](double size) {
    return std::isnormal(size) ? static_cast<int>(std::floor(std::log10(size))) + 1 : 1;
  };
  const int low = digits(least), high = digits(most);
  if (are_whole) return high > 9 ? Notation{'e', 11} : Notation{'g', high + 1};
  if (high - low > 4) return {'e', std::abs(high) > 99 || std::abs(low) > 99 ? 12 : 11};
  if (high > 5 || high < 0) return {'f', 7, std::pow(10, high - 1)};
  return {'f', high == 0 ? 7 : high + 6};
}

/// One that is too wide for a line is written in blocks of columns. The uneven spacing is libtorch's.
std::string matrix_text(Numbers numbers, int64_t columns, int64_t line_size, const std::string& indent) {
  const Notation notation = notation_for(numbers);
  const int64_t per_line = std::max<int64_t>((line_size - std::ssize(indent)) / (notation.width + 1), 1);
  const int64_t rows = std::ssize(numbers) / columns;
  std::string text;
  for (int64_t first = 0; first < columns; first += per_line) {
    const int64_t end = std::min(first + per_line, columns);
    if (per_line < columns) text += fmt::format("{}Columns {} to {}{}", first > 0 ? "\n" : "", first + 1, end, indent);
    if (notation.scale != 1) text += notation.scale_line() + indent;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = first; column < end; ++column)
        text += notation.text_of(numbers[row * columns + column]) + (column + 1 < end ? " " : "\n");
      if (row + 1 < rows) text += notation.scale != 1 ? indent + " " : indent;
    }
  }
  return text;
}

std::string elements_text(const Tensor& tensor, int64_t line_size) {
  const std::vector<double> numbers = guarded([&] { return tensor.rushlight().to_vector<double>(); });
  const int64_t rank = tensor.dim();
  if (numbers.empty()) return "";
  if (rank == 0) return fmt::format("{}\n", numbers[0]);
  if (rank == 2) return matrix_text(numbers, tensor.size(1), line_size, "");
  std::string text;
  if (rank == 1) {
    const Notation notation = notation_for(numbers);
    text = notation.scale_line();
    for (const double number : numbers) text += notation.text_of(number) + "\n";
    return text;
  }
  const int64_t each = tensor.size(-2) * tensor.size(-1);
  for (int64_t matrix = 0; matrix * each < tensor.numel(); ++matrix) {
    std::string position;
    for (int64_t d = rank - 3, rest = matrix; d >= 0; rest /= tensor.size(d--))
      position.insert(0, fmt::format("{},", rest % tensor.size(d) + 1));
    text += fmt::format("{}({}.,.) = \n", matrix > 0 ? "\n" : "", position);
    text += matrix_text(Numbers(numbers).subspan(matrix * each, each), tensor.size(-1), line_size, " ");
  }
  return text;
}

}  // namespace

std::ostream& print(std::ostream& out, const Tensor& tensor, int64_t line_size) {
  if (!tensor.defined()) return out << "[ Tensor (undefined) ]";
  return out << fmt::format("{}[ {}{{{}}} ]", elements_text(tensor, line_size), tensor.toString(),
                            fmt::join(tensor.sizes(), ","));
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return print(out, tensor); }
void print(const Tensor& tensor, int64_t line_size) { print(std::cout, tensor, line_size); }

void Tensor::print() const {
  std::cerr << (defined() ? str("[", toString(), " ", sizes(), "]") : "[UndefinedTensor]") << '\n';
}

}  // namespace rush::libtorch
