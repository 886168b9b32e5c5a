# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The fuzzers run only in a build with MANA_SANITIZE=fuzzer. The target `fuzzers` builds them and
# their seeds, and `ctest -L fuzz` runs them through run-fuzzer.

set(fuzz_output "${PROJECT_BINARY_DIR}/fuzz")

add_library(fuzz_seed STATIC seed.c)
target_include_directories(fuzz_seed PUBLIC .)
target_link_libraries(fuzz_seed PRIVATE ZLIB::ZLIB)

# mana_add_seeds(SET program...)
# Runs each program, a target, to fill a set of seeds. It calls save_seed() of fuzz_seed.
function(mana_add_seeds set)
  if(NOT MANA_SANITIZE STREQUAL "fuzzer")
    return()
  endif()
  set(folder "${fuzz_output}/seeds/${set}")
  set(commands "")
  foreach(program IN LISTS ARGN)
    list(APPEND commands COMMAND "${CMAKE_COMMAND}" -E env "MANA_SEEDS=${folder}"
      CMOCKA_MESSAGE_OUTPUT=TAP "$<TARGET_FILE:${program}>")
  endforeach()
  add_custom_command(OUTPUT "${folder}.stamp"
    COMMAND "${CMAKE_COMMAND}" -E rm -rf "${folder}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    ${commands}
    COMMAND "${CMAKE_COMMAND}" -E touch "${folder}.stamp"
    DEPENDS ${ARGN} COMMENT "Collecting the ${set} seeds" VERBATIM)
  add_custom_target(${set}_seeds ALL DEPENDS "${folder}.stamp")
  add_dependencies(fuzzers ${set}_seeds)
endfunction()

# mana_register_fuzzer(NAME SET [libFuzzer option...])
# Makes a test of a program from mana_add_fuzzer. libFuzzer keeps its deadlines.
function(mana_register_fuzzer name set)
  if(MANA_SANITIZE STREQUAL "fuzzer")
    mana_register_test(${name} TIMEOUT 86400 LABELS fuzz NEEDS ${name} ${set}_seeds
      COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run-fuzzer"
      "$<TARGET_FILE:${name}>" "${fuzz_output}/seeds/${set}" "${fuzz_output}/${name}" ${ARGN})
  endif()
endfunction()

add_subdirectory(model)
add_subdirectory(vfio-user)
add_subdirectory(provider)
