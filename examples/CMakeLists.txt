add_executable(find_shape find_shape.cpp)
target_link_libraries(find_shape PRIVATE rushlight::rushlight)
