# Image files and their transforms are a library of their own, so that running a model needs no codecs.
file(GLOB vision_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/vision/*.cpp)
add_library(rushlight_vision STATIC ${vision_sources})
add_library(rushlight::vision ALIAS rushlight_vision)
compile_in_batches(rushlight_vision)
target_include_directories(rushlight_vision SYSTEM PRIVATE ${WEBP_INCLUDE_DIRS})
target_link_libraries(rushlight_vision PUBLIC "$<BUILD_INTERFACE:rushlight>" "$<INSTALL_INTERFACE:rushlight::rushlight>" PRIVATE
  "$<BUILD_INTERFACE:rushlight_internals;PNG::PNG;JPEG::JPEG>"
  "$<INSTALL_INTERFACE:png;jpeg;fmt>")
