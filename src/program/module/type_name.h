#pragma once

#include <string>
#include <typeinfo>

namespace rush::nn {

/// A C++ class's name as Python would qualify it, without template arguments: "rush.nn.Linear".
const std::string& dotted_name(const std::type_info& type);

}  // namespace rush::nn
