find_package(benchmark REQUIRED)

add_executable(kernels_bench kernels_bench.cpp)
target_link_libraries(kernels_bench PRIVATE rushlight rushlight_internals benchmark::benchmark)
