# Stand-ins for NVIDIA's driver, cuBLASLt and cuDNN, with which the CUDA back end runs on the host. They are one library
# under the driver's name. A process that has loaded it first gets its functions in place of the real ones.
add_library(cuda_stand_ins SHARED cublaslt.cpp cudnn.cpp device.cpp driver.cpp kernels.cpp)
compile_in_batches(cuda_stand_ins)
set_target_properties(cuda_stand_ins PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda_stand_ins)
target_link_libraries(cuda_stand_ins PRIVATE rushlight_cuda_headers)
target_compile_definitions(cuda_stand_ins PRIVATE HOST_COMPILER="${CMAKE_CXX_COMPILER}")
target_compile_options(cuda_stand_ins PRIVATE -U_FORTIFY_SOURCE)  # It forbids jumping between stacks.
configure_file(cuda_on_the_host.h ${PROJECT_BINARY_DIR}/tests/cuda_stand_ins/cuda_on_the_host.h COPYONLY)
