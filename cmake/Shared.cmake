# The shared library, from the objects of the static one. In the build tree `rushlight::rushlight` is the static library,
# and once installed it is this one.
add_library(rushlight_shared SHARED $<TARGET_OBJECTS:rushlight> $<TARGET_OBJECTS:rushlight_cold>)
set_target_properties(rushlight_shared PROPERTIES OUTPUT_NAME rushlight VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_compile_features(rushlight_shared PUBLIC cxx_std_20)
target_include_directories(rushlight_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(rushlight_shared PRIVATE fmt::fmt PkgConfig::HWY ZLIB::ZLIB Threads::Threads)
target_link_options(rushlight_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map
                                             LINKER:-Bsymbolic-functions)
