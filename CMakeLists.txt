cmake_minimum_required(VERSION 3.22)
project(rushlight VERSION 0.1.0 LANGUAGES CXX)

include(CMakeDependentOption)
include(GNUInstallDirs)
option(RUSHLIGHT_CLI "Build the rushlight command" ON)
option(RUSHLIGHT_PYTHON "Build the Python extension" OFF)
option(RUSHLIGHT_TESTS "Build the C++ tests and benchmarks" OFF)
cmake_dependent_option(RUSHLIGHT_VISION "Build rushlight::vision, which needs libpng, libjpeg and libwebp" ON
                       "NOT RUSHLIGHT_CLI;NOT RUSHLIGHT_TESTS" ON)
option(RUSHLIGHT_CUDA "Build the CUDA plug-in if the toolkit and cuDNN are found" ON)
option(RUSHLIGHT_MPI "Build the MPI plug-in if MPI is found" ON)
set(RUSHLIGHT_SANITIZE "" CACHE STRING "What to pass to -fsanitize, such as address,undefined or thread")
option(RUSHLIGHT_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Batches.cmake)
include(cmake/Dependencies.cmake)

# What code that includes the headers under src/ needs: the library, and its own tests and benchmarks.
add_library(rushlight_internals INTERFACE)
target_include_directories(rushlight_internals INTERFACE src)
target_link_libraries(rushlight_internals INTERFACE fmt::fmt PkgConfig::HWY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX /src/vision/[^/]*$)
# Code that runs once for a model, or only calls operators, is compiled for size. Its objects come last, so that the
# linker keeps the faster copy of each inline function.
set(cold_files
    "(backends/cuda|distributed|draw|frontend/(exported|python|trace)|quantize)/.*"
    "ops/(aten/backward|aten/legacy|autograd/formulas)/.*"
    "compiler/(partition|dataflow/(print|verify))"
    "frontend/torchscript/(property_reads|save|writer)"
    "engine/(devices|missing_operators|precompile|profiler|size_ranges)"
    "formats/(file_kind|op_contexts|pickler|quantized_state|shards)"
    "nn/(lora|merge_lora|schedules|tensordict_module)"
    "ops/aten/linalg/(matrix_functions|reflections|spectra)"
    "ops/aten/nn/(deform_conv|losses|margin_losses|packed_sequences|transformer)"
    "ops/aten/statistics/(differences|observations|quantiles|segments)"
    "program/ir/(outline|print)"
    "program/source/(comments|print_function|source_writer)"
    "program/module/(print|replace|state_dict)"
    "tensordict/(consolidated|folders|listing|memmap|saving)")
set(cold_sources ${sources})
foreach(pattern IN LISTS cold_files)
  list(FILTER sources EXCLUDE REGEX "/src/${pattern}[.]cpp$")
endforeach()
list(REMOVE_ITEM cold_sources ${sources})
add_library(rushlight_cold OBJECT ${cold_sources})
compile_in_batches(rushlight_cold)
if(NOT RUSHLIGHT_SANITIZE)
  target_compile_options(rushlight_cold PRIVATE $<$<CONFIG:Release>:-Os>)
endif()
target_include_directories(rushlight_cold PRIVATE include)
target_include_directories(rushlight_cold SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(rushlight_cold PRIVATE rushlight_internals nlohmann_json::nlohmann_json ZLIB::ZLIB)

add_library(rushlight STATIC ${sources} $<TARGET_OBJECTS:rushlight_cold>)
add_library(rushlight::rushlight ALIAS rushlight)
add_library(rushlight::static ALIAS rushlight)
compile_in_batches(rushlight)
# A kernel's inner loop takes a few cycles, so it runs slower if it happens to lie across one more cache line.
file(GLOB_RECURSE kernel_sources src/kernels/*.cpp)
# Unoptimised, each of its vector instructions would be several calls.
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS "-falign-loops=64;$<$<CONFIG:Debug>:-O1>")
target_compile_features(rushlight PUBLIC cxx_std_20)
target_include_directories(rushlight PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(rushlight SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(rushlight PRIVATE
  "$<BUILD_INTERFACE:rushlight_internals;nlohmann_json::nlohmann_json;Eigen3::Eigen;ZLIB::ZLIB;Threads::Threads>"
  "$<INSTALL_INTERFACE:fmt;hwy;z;pthread>")
set_source_files_properties(src/base/version.cpp PROPERTIES COMPILE_DEFINITIONS RUSHLIGHT_VERSION="${PROJECT_VERSION}")

if(RUSHLIGHT_VISION)
  include(cmake/Vision.cmake)
endif()
if(RUSHLIGHT_CUDA)
  add_subdirectory(plugins/cuda)
endif()
if(RUSHLIGHT_MPI)
  add_subdirectory(plugins/mpi)
endif()
if(RUSHLIGHT_CLI)
  add_subdirectory(cli)
endif()
if(RUSHLIGHT_PYTHON)
  add_subdirectory(python)
endif()
if(RUSHLIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/fuzz)
  if(TARGET rushlight_cuda)
    add_subdirectory(tests/cuda)
  endif()
  add_subdirectory(bench/convert)
  add_subdirectory(bench/cycles)
  add_subdirectory(bench/kernels)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  add_subdirectory(examples)
  include(cmake/Shared.cmake)
  add_subdirectory(libtorch)
  if(RUSHLIGHT_TESTS)
    add_subdirectory(tests/libtorch)
  endif()
  include(cmake/Install.cmake)
endif()
