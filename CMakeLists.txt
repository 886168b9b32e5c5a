# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Documentation/building.md describes the options, the targets and the build directory.
cmake_minimum_required(VERSION 3.20)
project(libmana VERSION 1.100.0 LANGUAGES C)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)
include(Options)
include(Flags)
include(FetchRdmaCore)
include(Graft)

mana_fetch_rdma_core(RDMA_CORE_TREE)
mana_graft()
include(Stock)
# From here on, all code is ours.
add_compile_options(${MANA_OWN_FLAGS})
add_subdirectory(kernel-headers)
add_subdirectory(libibverbs)
include(VerbsTargets)
include(Install)
include(ManPages)
include(Testing)

set(folders providers/mana/man)
if(MANA_SELFTEST)
  list(APPEND folders selftest)
endif()
if(MANA_SIM)
  list(APPEND folders sim/device sim/wire sim/vfio-user)
endif()
if(MANA_TESTS)
  enable_testing()
  list(APPEND folders sim/uverbs examples bench
    tests/model tests/wire tests/manasim tests/native tests/robust tests/fuzz tests/selftest
    tests/build tests/guest)
endif()
foreach(folder IN LISTS folders)
  if(EXISTS "${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()
