# Programs for libtorch, built against the stand-in as a user's would be. tests/python/test_libtorch.py runs them.
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/libtorch)
set(root ${PROJECT_BINARY_DIR}/lib/rushlight/libtorch)
include_directories(${root}/include ${root}/include/torch/csrc/api/include)
add_compile_options(-O0)

foreach(name models tensors training)
  add_executable(libtorch_${name} ${name}.cpp)
  set_target_properties(libtorch_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(libtorch_${name} PRIVATE rushlight_torch Threads::Threads)
endforeach()
add_library(libtorch_plugin OBJECT plugin.cpp)
