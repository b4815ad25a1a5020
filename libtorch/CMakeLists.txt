# The stand-in for libtorch. It is laid out as libtorch's own folder is, here in the build tree and once installed.
set(root ${PROJECT_BINARY_DIR}/lib/rushlight/libtorch)
set(installed ${CMAKE_INSTALL_LIBDIR}/rushlight/libtorch)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(rushlight_torch_static STATIC ${sources})
compile_in_batches(rushlight_torch_static)
target_include_directories(rushlight_torch_static PUBLIC include ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(rushlight_torch_static PRIVATE rushlight_internals)
set_target_properties(rushlight_torch_static PROPERTIES OUTPUT_NAME rushlight_torch ARCHIVE_OUTPUT_DIRECTORY ${root}/lib)

# Its own name keeps the loader from taking it for a real libtorch.so in the same process, or the other way round.
add_library(rushlight_torch SHARED $<TARGET_OBJECTS:rushlight_torch_static>)
target_link_libraries(rushlight_torch PRIVATE rushlight_shared fmt::fmt)
target_link_options(rushlight_torch PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(rushlight_torch PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR} LIBRARY_OUTPUT_DIRECTORY ${root}/lib
                      INSTALL_RPATH $ORIGIN LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
install(TARGETS rushlight_torch rushlight_torch_static DESTINATION ${installed}/lib)

# Makes a link in the build tree, and installs one with the same name.
function(link_in_both name built_target installed_target)
  cmake_path(GET name PARENT_PATH folder)
  set(staged ${CMAKE_CURRENT_BINARY_DIR}/links/${name})
  file(MAKE_DIRECTORY ${root}/${folder} ${CMAKE_CURRENT_BINARY_DIR}/links/${folder})
  file(CREATE_LINK ${built_target} ${root}/${name} SYMBOLIC)
  file(CREATE_LINK ${installed_target} ${staged} SYMBOLIC)
  install(FILES ${staged} DESTINATION ${installed}/${folder})
endfunction()

foreach(name torch torch_cpu c10)
  link_in_both(lib/lib${name}.so librushlight_torch.so librushlight_torch.so)
endforeach()
foreach(name librushlight.so.${PROJECT_VERSION_MAJOR} librushlight.a)
  link_in_both(lib/${name} ${PROJECT_BINARY_DIR}/${name} ../../../${name})
endforeach()

# The headers: the stand-in's own, and those that it shares with the library.
file(MAKE_DIRECTORY ${root}/include/rushlight/core ${root}/include/rushlight/ops)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/include/rushlight/libtorch ${root}/include/rushlight/libtorch SYMBOLIC)
install(DIRECTORY include DESTINATION ${installed})
foreach(name core/accessor.h core/array_ref.h core/tensor_methods.inc ops/operators.inc)
  cmake_path(GET name PARENT_PATH folder)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/rushlight/${name} ${root}/include/rushlight/${name} SYMBOLIC)
  install(FILES ${PROJECT_SOURCE_DIR}/include/rushlight/${name} DESTINATION ${installed}/include/rushlight/${folder})
endforeach()

# Each of libtorch's headers that programs include is one line, which includes one of ours.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS headers.txt)
file(STRINGS headers.txt lines REGEX "^[^#]")
foreach(line IN LISTS lines)
  separate_arguments(words UNIX_COMMAND ${line})
  list(POP_FRONT words ours folder)
  foreach(name IN LISTS words)
    file(CONFIGURE OUTPUT ${root}/include/${folder}/${name}.h CONTENT "#include \"rushlight/libtorch/${ours}\"\n")
  endforeach()
endforeach()
install(DIRECTORY ${root}/include/ATen ${root}/include/c10 ${root}/include/caffe2 ${root}/include/torch
        DESTINATION ${installed}/include)

include(CMakePackageConfigHelpers)
file(STRINGS include/rushlight/libtorch/runtime.h version REGEX "define TORCH_VERSION ")
string(REGEX MATCH "[0-9.]+" version ${version})
configure_file(TorchConfig.cmake ${root}/share/cmake/Torch/TorchConfig.cmake COPYONLY)
write_basic_package_version_file(${root}/share/cmake/Torch/TorchConfigVersion.cmake VERSION ${version}
                                 COMPATIBILITY AnyNewerVersion)
file(CONFIGURE OUTPUT ${root}/build-version CONTENT "${version}+rushlight\n")
install(DIRECTORY ${root}/share DESTINATION ${installed})
install(FILES ${root}/build-version DESTINATION ${installed})
