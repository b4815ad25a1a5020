#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rush::cli {

using Table = std::vector<std::vector<std::string>>;

/// Prints the rows in aligned columns. `alignment` has a '<' or a '>' for each column.
void print_table(Table rows, std::string_view alignment);

/// Quantities for people to read: "11,689,512", "44.6 MB", "3.21 ms".
std::string show_count(int64_t count);
std::string show_bytes(int64_t bytes);
std::string show_seconds(double seconds);

}  // namespace rush::cli
