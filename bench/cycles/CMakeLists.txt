add_executable(cycles_bench cycles_bench.cpp)
target_link_libraries(cycles_bench PRIVATE rushlight fmt::fmt)
