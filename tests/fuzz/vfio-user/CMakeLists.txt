# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
mana_add_fuzzer(vfio_user_fuzzer SOURCES vfio_user_fuzzer.c LIBRARIES vfio_user)
# The server explains each refusal on standard error. Sanitizers' reports still get through.
mana_register_fuzzer(vfio_user_fuzzer vfio_user -max_len=8192 -close_fd_mask=2)

# The seeds are what the protocol's tests send, and those are a script.
if(MANA_SANITIZE STREQUAL "fuzzer")
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  set(seeds "${fuzz_output}/seeds/vfio_user")
  add_custom_target(vfio_user_seeds ALL
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${seeds}"
    COMMAND "${CMAKE_COMMAND}" -E env "MANA_SEEDS=${seeds}" "MANASIM=$<TARGET_FILE:manasim>"
      "${Python3_EXECUTABLE}" -B "${PROJECT_SOURCE_DIR}/tests/manasim/protocol_cases.py"
    DEPENDS manasim COMMENT "Collecting the vfio_user seeds" VERBATIM)
  add_dependencies(fuzzers vfio_user_seeds)
endif()
