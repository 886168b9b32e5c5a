# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Prints the path of a release's verified tarball, for package builds, which have no network:
#   cmake -DMANA_RDMA_CORE=56.1 -P cmake/Download.cmake

cmake_minimum_required(VERSION 3.20)
include("${CMAKE_CURRENT_LIST_DIR}/FetchRdmaCore.cmake")
if(NOT MANA_RDMA_CORE IN_LIST RDMA_CORE_RELEASES)
  list(JOIN RDMA_CORE_RELEASES " or " releases)
  message(FATAL_ERROR "MANA_RDMA_CORE is '${MANA_RDMA_CORE}'. Choose ${releases}.")
endif()
rdma_core_tarball(${MANA_RDMA_CORE} tarball)
execute_process(COMMAND "${CMAKE_COMMAND}" -E echo "${tarball}")
