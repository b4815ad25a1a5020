find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT nanobind_ROOT)
  message(FATAL_ERROR "The Python extension needs nanobind. Install it: ${Python_EXECUTABLE} -m pip install nanobind")
endif()
find_package(nanobind 3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(rushlight_python NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
compile_in_batches(rushlight_python)
target_include_directories(rushlight_python PRIVATE .)
target_link_libraries(rushlight_python PRIVATE rushlight)
target_link_options(rushlight_python PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS rushlight_python LIBRARY DESTINATION rushlight COMPONENT python EXCLUDE_FROM_ALL)

# The build folder holds the whole package too, for PYTHONPATH=build/python.
set(package ${CMAKE_CURRENT_BINARY_DIR}/rushlight)
set_target_properties(rushlight_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS rushlight/*)
list(FILTER modules EXCLUDE REGEX __pycache__)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

# PyTorch finds the backend of torch.compile by the entry point that pyproject.toml declares.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/rushlight_build-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: rushlight-build\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nrushlight = rushlight._torch.backend:compile_graph\n")
