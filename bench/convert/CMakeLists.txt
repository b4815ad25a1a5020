add_executable(convert_bench convert_bench.cpp)
target_include_directories(convert_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
target_link_libraries(convert_bench PRIVATE rushlight rushlight_internals)
