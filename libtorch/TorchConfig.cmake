# What find_package(Torch) reads in Rushlight's stand-in for libtorch. It sets the variables that libtorch's own does.
# With -DTorch_USE_STATIC_LIBS=ON, a program or a plug-in holds its own copy of Rushlight.

get_filename_component(TORCH_INSTALL_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
set(TORCH_FOUND TRUE)
set(TORCH_CXX_FLAGS "")
set(TORCH_INCLUDE_DIRS "${TORCH_INSTALL_PREFIX}/include" "${TORCH_INSTALL_PREFIX}/include/torch/csrc/api/include")
set(TORCH_LIBRARY "${TORCH_INSTALL_PREFIX}/lib/libtorch.so")
set(TORCH_LIBRARIES torch)

if(NOT TARGET torch)
  add_library(torch INTERFACE IMPORTED)
  set_target_properties(torch PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${TORCH_INCLUDE_DIRS}"
                                         INTERFACE_COMPILE_FEATURES cxx_std_17)
  if(Torch_USE_STATIC_LIBS)
    set_target_properties(torch PROPERTIES
      INTERFACE_LINK_LIBRARIES
        "${TORCH_INSTALL_PREFIX}/lib/librushlight_torch.a;${TORCH_INSTALL_PREFIX}/lib/librushlight.a;fmt;hwy;z;pthread"
      # The copy stays private, so another plug-in's never takes its place.
      INTERFACE_LINK_OPTIONS "LINKER:--exclude-libs,librushlight_torch.a:librushlight.a")
  else()
    set_target_properties(torch PROPERTIES INTERFACE_LINK_LIBRARIES "${TORCH_LIBRARY};pthread")
  endif()
  foreach(part torch_cpu c10)
    add_library(${part} INTERFACE IMPORTED)
    set_target_properties(${part} PROPERTIES INTERFACE_LINK_LIBRARIES torch)
  endforeach()
endif()
