# librushlight_cuda.so, which the library loads when a GPU is first asked for. It needs no nvcc.
find_package(CUDAToolkit 13 QUIET)
if(CUDAToolkit_FOUND)
  find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
endif()
if(NOT CUDAToolkit_FOUND OR NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  message(STATUS "The CUDA plug-in is left out, because CUDA 13 and cuDNN 9 weren't both found")
  return()
endif()

add_library(rushlight_cuda_headers INTERFACE)
target_include_directories(rushlight_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})

add_library(rushlight_cuda MODULE cublaslt.cpp cudnn.cpp driver.cpp nvrtc.cpp)
compile_in_batches(rushlight_cuda)
set_target_properties(rushlight_cuda PROPERTIES CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# The library looks for it beside its own file, and in ../lib.
foreach(folder IN ITEMS . python/rushlight)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/librushlight_cuda.so ${PROJECT_BINARY_DIR}/${folder}/librushlight_cuda.so
       SYMBOLIC)
endforeach()
target_include_directories(rushlight_cuda PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(rushlight_cuda PRIVATE rushlight_cuda_headers CUDA::cuda_driver CUDA::nvrtc CUDA::cublasLt
                                             ${CUDNN_LIBRARY})
target_link_options(rushlight_cuda PRIVATE LINKER:--no-undefined)
# The toolkit's stub of the driver must not be found at run time.
set_target_properties(rushlight_cuda PROPERTIES SKIP_BUILD_RPATH ON)
if(SKBUILD)
  install(TARGETS rushlight_cuda LIBRARY DESTINATION rushlight COMPONENT python EXCLUDE_FROM_ALL)
else()
  install(TARGETS rushlight_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
