file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(rushlight_cli ${sources})
set_target_properties(rushlight_cli PROPERTIES OUTPUT_NAME rushlight)
target_include_directories(rushlight_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(rushlight_cli SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
compile_in_batches(rushlight_cli)
target_link_libraries(rushlight_cli PRIVATE rushlight::vision CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
install(TARGETS rushlight_cli RUNTIME DESTINATION rushlight COMPONENT python EXCLUDE_FROM_ALL)
# These hold CLI11 and nlohmann-json, which are slow to optimise.
set_source_files_properties(main.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O1)
# The vision library loads libwebp at run time. Only a library that the command links is bundled into a wheel.
target_link_libraries(rushlight_cli PRIVATE -Wl,--push-state,--no-as-needed ${WEBP_LINK_LIBRARIES} -Wl,--pop-state)
