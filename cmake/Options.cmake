# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What the user can choose, and the libraries that each choice needs.

if(PROJECT_SOURCE_DIR STREQUAL PROJECT_BINARY_DIR)
  message(FATAL_ERROR "Build in a directory of its own: remove CMakeCache.txt and CMakeFiles, "
    "then run 'cmake -B build'.")
endif()

set(MANA_RDMA_CORE 56.1 CACHE STRING
  "rdma-core to build against: a release to download, or the path of a source tree or tarball")
set(MANA_RDMA_CORE_URL "" CACHE STRING "Download the release from this address and no other")
set(MANA_SANITIZE "" CACHE STRING "address (with undefined), thread, or fuzzer (needs clang)")
option(MANA_COVERAGE "Count executed lines for gcov" OFF)
option(MANA_PEERS "Also build rdma-core's librdmacm, example programs and other providers" OFF)
option(MANA_SELFTEST "Build mana-selftest" ON)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
pkg_check_modules(JSON_C QUIET IMPORTED_TARGET json-c)
pkg_check_modules(PCAP QUIET IMPORTED_TARGET libpcap)
find_package(ZLIB QUIET)
find_program(MANA_PANDOC pandoc)

# An option that is on by default when CONDITION holds, and an error to turn on when it does not.
function(mana_optional_part name description)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NEEDS CONDITION)
  set(possible OFF)
  if(${arg_CONDITION})
    set(possible ON)
  endif()
  option(${name} "${description}" ${possible})
  if(${name} AND NOT possible)
    message(FATAL_ERROR "${name} needs ${arg_NEEDS}. Provide that, or pass -D${name}=OFF.")
  elseif(NOT possible)
    message(STATUS "${name} is off: it needs ${arg_NEEDS}")
  endif()
endfunction()

mana_optional_part(MANA_MAN_PAGES "Build the manual pages" NEEDS pandoc CONDITION MANA_PANDOC)
mana_optional_part(MANA_INSPECT "Build mana-inspect"
  NEEDS "the development files of json-c" CONDITION JSON_C_FOUND)
mana_optional_part(MANA_SIM "Build the software MANA and manasim"
  NEEDS "the development files of json-c, libpcap and zlib"
  CONDITION JSON_C_FOUND AND PCAP_FOUND AND ZLIB_FOUND)
mana_optional_part(MANA_TESTS "Build the tests, examples and benchmark"
  NEEDS "cmocka, MANA_SIM and MANA_SELFTEST"
  CONDITION CMOCKA_FOUND AND MANA_SIM AND MANA_SELFTEST)

# A new compiler's new warning should stop a developer, but not someone who only installs.
option(MANA_WERROR "Treat warnings in libmana's own code as errors" ${MANA_TESTS})
