#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rushlight/core/tensor.h"

namespace rush::io {

struct CsvReading {
  Tensor samples;
  /// What the user should check: the lines that were taken as a title or a header, and any other guess.
  std::vector<std::string> remarks;
};

/// The numbers of a table as a matrix. Below its title and header, each row is a sample or an error.
CsvReading read_csv(std::string_view file, DType dtype);

}  // namespace rush::io
