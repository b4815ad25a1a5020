add_custom_target(cpp_tests)

# One test program for each folder, named after it.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
if(RUSHLIGHT_SANITIZE)
  list(REMOVE_ITEM entries exhaustion realtime)  # They replace the allocator, as the sanitizers do.
endif()
foreach(folder IN LISTS entries)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(${folder}_test ${sources})
    compile_in_batches(${folder}_test)
    set_target_properties(${folder}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    target_include_directories(${folder}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_compile_options(${folder}_test PRIVATE -O0)  # GoogleTest's macros are slow to optimise.
    target_link_libraries(${folder}_test PRIVATE rushlight rushlight_internals GTest::gmock GTest::gtest_main)
    add_dependencies(cpp_tests ${folder}_test)
    add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${folder} PROPERTIES ENVIRONMENT RUSHLIGHT_COMPILER=verify)
  endif()
endforeach()

# The Python tests make the models that this runs.
add_executable(run_on_test_device compiler/run_on_test_device.cpp)
set_target_properties(run_on_test_device PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_include_directories(run_on_test_device PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(run_on_test_device PRIVATE rushlight rushlight_internals)

# Neither dicts that contain themselves nor allocations that fail may leak. LeakSanitizer can't run in an emulator.
if(NOT RUSHLIGHT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  target_link_options(tensordict_test PRIVATE -fsanitize=leak)
  # Clang's LeakSanitizer doesn't let a program replace operator new.
  target_link_options(exhaustion_test PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fsanitize=leak>)
endif()
