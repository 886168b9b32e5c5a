# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# mana-kernel-abi: puts our <rdma/mana-abi.h>, and the <kernel-abi/mana-abi.h> that
# DECLARE_DRV_CMD needs for it, in front of rdma-core's.

set(header "${CMAKE_CURRENT_SOURCE_DIR}/rdma/mana-abi.h")
set(wrappers "${CMAKE_CURRENT_BINARY_DIR}/kernel-abi/mana-abi.h")
set(generator "${RDMA_CORE_TREE}/buildlib/make_abi_structs.py")
get_directory_property(python DIRECTORY "${RDMA_CORE_TREE}" DEFINITION PYTHON_EXECUTABLE)

file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/kernel-abi")
add_custom_command(OUTPUT "${wrappers}"
  COMMAND "${python}" "${generator}" "${header}" "${wrappers}"
  DEPENDS "${header}" "${generator}"
  VERBATIM)

add_library(mana-kernel-abi STATIC layout.c "${wrappers}")
target_include_directories(mana-kernel-abi PUBLIC . "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(mana-kernel-abi SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/include")
