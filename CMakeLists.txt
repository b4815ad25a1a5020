cmake_minimum_required(VERSION 3.22)
project(rushlight VERSION 0.1.0 LANGUAGES CXX)

option(RUSHLIGHT_CLI "Build the rushlight command" ON)
option(RUSHLIGHT_PYTHON "Build the Python extension" OFF)
option(RUSHLIGHT_TESTS "Build the C++ tests, benchmarks and examples" OFF)
option(RUSHLIGHT_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy>=1.0.3)

# What code that includes the headers under src/ needs: the library, and its own tests and benchmarks.
add_library(rushlight_internals INTERFACE)
target_include_directories(rushlight_internals INTERFACE src)
target_link_libraries(rushlight_internals INTERFACE fmt::fmt PkgConfig::HWY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(rushlight STATIC ${sources})
add_library(rushlight::rushlight ALIAS rushlight)
target_compile_features(rushlight PUBLIC cxx_std_20)
target_include_directories(rushlight PUBLIC include)
target_link_libraries(rushlight PRIVATE rushlight_internals nlohmann_json::nlohmann_json Eigen3::Eigen ZLIB::ZLIB
                                        Threads::Threads)
set_source_files_properties(src/base/version.cpp PROPERTIES COMPILE_DEFINITIONS RUSHLIGHT_VERSION="${PROJECT_VERSION}")
include(cmake/OperatorFamilies.cmake)

if(RUSHLIGHT_PYTHON)
  add_subdirectory(python)
endif()
if(RUSHLIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
