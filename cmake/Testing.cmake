# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Tests under CTest. Every one has a deadline, and "long" is the label that leaves the quick set.

# mana_register_test(NAME COMMAND program arg... [TIMEOUT seconds] [LABELS label...]
#                    [ENVIRONMENT name=value...] [NEEDS target...])
# Exit status 77 counts as a skip. The test is also labelled with the name of its folder.
# The target for-NAME builds the program, if that is a target, and the targets in NEEDS.
function(mana_register_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "COMMAND;LABELS;ENVIRONMENT;NEEDS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Test ${name} has unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  list(APPEND arg_LABELS ${folder})
  list(PREPEND arg_ENVIRONMENT UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
    CMOCKA_MESSAGE_OUTPUT=SUBUNIT)
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${arg_TIMEOUT} SKIP_RETURN_CODE 77
    LABELS "${arg_LABELS}" ENVIRONMENT "${arg_ENVIRONMENT}")

  list(GET arg_COMMAND 0 program)
  if(TARGET "${program}")
    list(APPEND arg_NEEDS ${program})
  endif()
  add_custom_target(for-${name})
  add_dependencies(for-${name} ${arg_NEEDS})
endfunction()

# mana_register_cases(NAME CASES ...)
# Registers a unittest module or class of this folder. Takes mana_register_test's options too.
function(mana_register_cases name cases)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  mana_register_test(${name} ${ARGN} COMMAND "${Python3_EXECUTABLE}" -B
    "${PROJECT_SOURCE_DIR}/tests/run_cases.py" "${CMAKE_CURRENT_SOURCE_DIR}" ${cases})
endfunction()

# mana_add_test(NAME SOURCES file... [LIBRARIES library...] [ARGS arg...] ...)
# Builds the cmocka program bin/NAME and registers it. Takes mana_register_test's options too.
function(mana_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "SOURCES;LIBRARIES;ARGS;LABELS;ENVIRONMENT")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} PkgConfig::CMOCKA)
  mana_register_test(${name} ${arg_UNPARSED_ARGUMENTS} COMMAND ${name} ${arg_ARGS}
    TIMEOUT ${arg_TIMEOUT} LABELS ${arg_LABELS} ENVIRONMENT ${arg_ENVIRONMENT})
endfunction()

add_custom_target(fuzzers)

# mana_add_fuzzer(NAME SOURCES file... [LIBRARIES library...])
# Builds the libFuzzer program bin/NAME. In other variants its sources are only compiled, which
# keeps them under the warning checks and in compile_commands.json.
function(mana_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(MANA_SANITIZE STREQUAL "fuzzer")
    add_executable(${name} ${arg_SOURCES})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${arg_SOURCES})
  endif()
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  add_dependencies(fuzzers ${name})
endfunction()
