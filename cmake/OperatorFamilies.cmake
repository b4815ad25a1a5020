# Lists the operator families for src/ops/builtin.cpp. A source in a folder of src/ops is a family, unless it has a
# header of the same name, which marks it as code that families share.
file(GLOB family_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/ops/*/*.cpp)
set(families "")
foreach(source IN LISTS family_sources)
  cmake_path(GET source STEM family)
  cmake_path(REPLACE_EXTENSION source h OUTPUT_VARIABLE header)
  if(NOT EXISTS ${header})
    string(APPEND families "RUSH_FAMILY(${family})\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/operator_families.inc CONTENT "${families}")
set_source_files_properties(src/ops/builtin.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
