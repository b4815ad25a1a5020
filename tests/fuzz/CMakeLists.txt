# Without libFuzzer the sources are still compiled, so that they keep up with the library.
add_library(fuzz_targets OBJECT main.cpp targets.cpp)
compile_in_batches(fuzz_targets)
target_link_libraries(fuzz_targets PUBLIC rushlight::vision rushlight_internals)

if(RUSHLIGHT_FUZZER)
  target_compile_options(fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
