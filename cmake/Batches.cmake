# Most of the time that a source takes to compile goes on the standard library's templates, so the sources of a folder
# are compiled a few at a time. Names in their anonymous namespaces must therefore differ within a folder.
# -DCMAKE_UNITY_BUILD=OFF compiles each alone.
option(CMAKE_UNITY_BUILD "Compile the sources of a folder in batches" ON)

function(compile_in_batches target)
  set(batch_size 10)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX TARGET_OBJECTS)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET path PARENT_PATH folder)
    # A kernel's source includes itself once for each instruction set.
    if(NOT folder MATCHES "^src/kernels")
      string(MAKE_C_IDENTIFIER ${folder} group)
      list(LENGTH members_${group} position)
      list(APPEND members_${group} ${source})
      math(EXPR batch "${position} / ${batch_size}")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group}_${batch})
    endif()
  endforeach()
endfunction()
