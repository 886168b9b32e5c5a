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
probe(CREATE_QP_TAKES_DRIVER_ATTRS ibv_cmd_create_qp_ex2 8) # Since 64.

if(NOT DEFINED CACHE{HAVE_WR_FLUSH})
  compiles(IBV_WR_FLUSH HAVE_WR_FLUSH) # Since 45.
endif()
if(NOT HAVE_WR_FLUSH)
  message(STATUS "libibverbs has no FLUSH")
endif()

# From 45 to 56, a build also serves the earlier releases: they only lack the last member of
# ibv_port_attr and the last argument of ibv_cmd_reg_dmabuf_mr. redhat/libmana.spec has this rule too.
string(REGEX MATCH "^[0-9]+" NEWEST_RELEASE "${RDMA_CORE_VERSION}")
set(OLDEST_RELEASE ${NEWEST_RELEASE})
set(RELEASES_IN_WORDS ${NEWEST_RELEASE})
if(NEWEST_RELEASE GREATER 45 AND NEWEST_RELEASE LESS_EQUAL 56)
  set(OLDEST_RELEASE 45)
  set(RELEASES_IN_WORDS "45 to ${NEWEST_RELEASE}")
endif()
set(OLDEST_RELEASE ${OLDEST_RELEASE} PARENT_SCOPE)
set(NEWEST_RELEASE ${NEWEST_RELEASE} PARENT_SCOPE)
file(WRITE "${PROJECT_BINARY_DIR}/rdma-core/releases" "${OLDEST_RELEASE} ${NEWEST_RELEASE}\n")

configure_file(private_abi.h.in include/private_abi.h)

add_library(mana-private-abi INTERFACE)
target_include_directories(mana-private-abi INTERFACE . "${CMAKE_CURRENT_BINARY_DIR}/include")
target_sources(mana PRIVATE compatible.c)
