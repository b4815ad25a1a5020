# Compiler settings shared by every target. There is no -march: the kernels pick an instruction set at run time.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The hot loops are vectorised by hand, so -O3 would only lengthen the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# The shared library's exports are chosen when it is linked, and nothing may replace them.
add_compile_options(-fno-semantic-interposition)

# Nothing reads the floating-point exception flags, or errno after a mathematical function. Saying so changes no result,
# and lets loops with conditions and square roots be vectorised.
add_compile_options(-fno-trapping-math -fno-math-errno)

if(RUSHLIGHT_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
  if(RUSHLIGHT_SANITIZE STREQUAL thread)
    set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")  # Its few tests take less time than optimising would.
  endif()
  add_compile_options(-fsanitize=${RUSHLIGHT_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${RUSHLIGHT_SANITIZE})
endif()
# One build serves the tests and the fuzzer.
if(RUSHLIGHT_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(RUSHLIGHT_FUZZER ON)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Sizes are signed, as in PyTorch, and are compared with the standard containers' unsigned ones throughout.
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers -Wno-psabi)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these falsely inside std::string, std::variant and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # In a batch, every source looks like a header to this one.
  add_compile_options(-Wno-subobject-linkage)
  # Moving the unlikely blocks out of a function gives it a second set of unwinding tables, for no gain that shows.
  add_compile_options(-fno-reorder-blocks-and-partition)
endif()
if(RUSHLIGHT_WERROR)
  add_compile_options(-Werror)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()
