# `cmake --install` and `cpack`: the libraries, their headers, the command, and what finds them.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rushlight)
set_target_properties(rushlight PROPERTIES EXPORT_NAME static)
set_target_properties(rushlight_shared PROPERTIES EXPORT_NAME rushlight)
install(TARGETS rushlight rushlight_shared EXPORT rushlight)
install(DIRECTORY include/ TYPE INCLUDE)
if(RUSHLIGHT_VISION)
  set_target_properties(rushlight_vision PROPERTIES EXPORT_NAME vision)
  install(TARGETS rushlight_vision EXPORT rushlight)
endif()
if(RUSHLIGHT_CLI)
  install(TARGETS rushlight_cli)
endif()
install(EXPORT rushlight NAMESPACE rushlight:: FILE rushlightConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(rushlightConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/rushlightConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT rushlight.pc @ONLY CONTENT [[
Name: rushlight
Description: Runs PyTorch model files without libtorch
Version: @PROJECT_VERSION@
Cflags: -I${pcfiledir}/@to_headers@
Libs: -L${pcfiledir}/.. -Wl,-rpath,${pcfiledir}/.. -lrushlight
Libs.private: -lfmt -lhwy -lz -lstdc++ -lm -pthread
]])
install(FILES ${PROJECT_BINARY_DIR}/rushlight.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/triggers)
file(WRITE ${PROJECT_BINARY_DIR}/triggers "activate-noawait ldconfig\n")
set(CPACK_PACKAGE_CONTACT "The Rushlight developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs PyTorch model files without libtorch")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfmt-dev, libhwy-dev, zlib1g-dev, libpng-dev, libjpeg-dev, libwebpdemux2")
include(CPack)
