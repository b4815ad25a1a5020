# librushlight_mpi.so, which the library loads when a process that mpirun started joins the other ranks.
set(MPI_CXX_SKIP_MPICXX ON)  # It uses only the C interface.
find_package(MPI 3 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "The MPI plug-in is left out, because MPI wasn't found")
  return()
endif()

add_library(rushlight_mpi MODULE mpi.cpp)
set_target_properties(rushlight_mpi PROPERTIES CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# The library looks for it beside its own file, and in ../lib.
foreach(folder IN ITEMS . python/rushlight)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/librushlight_mpi.so ${PROJECT_BINARY_DIR}/${folder}/librushlight_mpi.so
       SYMBOLIC)
endforeach()
target_include_directories(rushlight_mpi PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(rushlight_mpi PRIVATE MPI::MPI_CXX)
target_link_options(rushlight_mpi PRIVATE LINKER:--no-undefined)
if(SKBUILD)
  install(TARGETS rushlight_mpi LIBRARY DESTINATION rushlight COMPONENT python EXCLUDE_FROM_ALL)
else()
  install(TARGETS rushlight_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
