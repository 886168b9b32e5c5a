# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# mana-private-abi: hides how libibverbs' private ABI differs between releases.
#
# The differences are found by compiling. Version numbers cannot tell: private version 34 covers
# several signatures, and distributions backport changes.

set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

# driver.h needs a header that rdma-core generates only when it builds.
get_directory_property(python DIRECTORY "${RDMA_CORE_TREE}" DEFINITION PYTHON_EXECUTABLE)
set(probe_dir "${CMAKE_CURRENT_BINARY_DIR}/probe")
file(MAKE_DIRECTORY "${probe_dir}/kernel-abi")
execute_process(COMMAND "${python}" "${RDMA_CORE_TREE}/buildlib/make_abi_structs.py"
  "${RDMA_CORE_TREE}/kernel-headers/rdma/ib_user_verbs.h" "${probe_dir}/kernel-abi/ib_user_verbs.h"
  COMMAND_ERROR_IS_FATAL ANY)

function(compiles expression out)
  file(WRITE "${probe_dir}/probe.c"
    "#include <infiniband/driver.h>\nint probe(void) { return ${expression}; }\n")
  try_compile(${out} "${probe_dir}" "${probe_dir}/probe.c"
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_BINARY_DIR}/include;${probe_dir}")
endfunction()

function(accepts_arguments function count out)
  math(EXPR commas "${count} - 1")
  string(REPEAT ", 0" ${commas} others)
  compiles("(${function})(0${others})" ${out})
endfunction()

# Sets RESULT if FUNCTION takes COUNT arguments, as in rdma-core 65, and clears it for one fewer.
function(probe result function count)
  if(DEFINED CACHE{${result}})
    return()
  endif()
  accepts_arguments(${function} ${count} ${result})
  if(NOT ${result})
    math(EXPR count "${count} - 1")
    accepts_arguments(${function} ${count} ${result}_OLDER)
    if(NOT ${result}_OLDER)
      unset(${result} CACHE)
      message(FATAL_ERROR "libmana does not know the arguments of ${function} in rdma-core "
        "${RDMA_CORE_VERSION}. libibverbs/infiniband/driver.h adapts the provider to each release.")
    endif()
  endif()
  message(STATUS "${function} takes ${count} arguments")
endfunction()

probe(REG_DMABUF_TAKES_DRIVER_ATTRS ibv_cmd_reg_dmabuf_mr 8) # Since 54.
probe(GET_CONTEXT_TAKES_FDS ibv_cmd_get_context 6) # Since 57.
probe(CREATE_CQ_TAKES_PROVIDER_ATTR ibv_cmd_create_cq_ex 9) # Since 59.
probe(CREATE_QP_TAKES_DRIVER_ATTRS ibv_cmd_create_qp_ex2 8) # Since 64.

# Release 44 has no FLUSH operation for the provider to refuse.
if(NOT DEFINED CACHE{HAVE_WR_FLUSH})
  compiles(IBV_WR_FLUSH HAVE_WR_FLUSH)
endif()
if(NOT HAVE_WR_FLUSH)
  message(STATUS "libibverbs has no FLUSH")
  set(VERBS_LACK_FLUSH ON)
endif()
configure_file(private_abi.h.in include/private_abi.h)

add_library(mana-private-abi INTERFACE)
target_include_directories(mana-private-abi INTERFACE . "${CMAKE_CURRENT_BINARY_DIR}/include")
