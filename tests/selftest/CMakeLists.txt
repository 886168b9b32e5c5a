# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
if(NOT MANA_SELFTEST)
  return()
endif()

mana_add_test(selftest_step_test
  SOURCES step_test.c "${PROJECT_SOURCE_DIR}/selftest/harness/step.c")
target_include_directories(selftest_step_test PRIVATE "${PROJECT_SOURCE_DIR}/selftest")
target_compile_definitions(selftest_step_test PRIVATE _GNU_SOURCE)

if(CMAKE_CROSSCOMPILING)
  # An emulator takes no LD_PRELOAD from a test, so here the stand-in is linked in.
  add_executable(selftest-on-standin $<TARGET_OBJECTS:mana-selftest>)
  target_link_options(selftest-on-standin PRIVATE LINKER:--no-as-needed)
  target_link_libraries(selftest-on-standin PRIVATE manasim-uverbs mana::dv ${CMAKE_DL_LIBS})
  mana_register_test(selftest_defaults COMMAND selftest-on-standin --timeout 120 TIMEOUT 900
    ENVIRONMENT MANA_SRQ=1 MANASIM_TOLERATE=memory-key,cq-unrung)
  return()
endif()

set(preload $<TARGET_FILE:manasim-uverbs>)
if(MANA_SANITIZE STREQUAL "address" AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # ASan's library has to be the first one loaded.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
    OUTPUT_VARIABLE libasan OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(preload ${libasan}:${preload})
endif()

set(programs mana-selftest manasim rc_echo raw_rss)
list(TRANSFORM programs REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE paths)
list(JOIN paths : paths)

function(selftest_cases name cases)
  mana_register_cases(selftest_${name} ${cases} ${ARGN} NEEDS manasim-uverbs ${programs}
    ENVIRONMENT STANDIN_PRELOAD=${preload} "PROGRAMS=${paths}")
endfunction()

selftest_cases(command_line command_line_cases)
selftest_cases(examples example_cases)
selftest_cases(probes probe_cases)
selftest_cases(suite suite_cases.SwitchesTogether TIMEOUT 900)
selftest_cases(suite_each_switch suite_cases.EachSwitchAlone TIMEOUT 3000 LABELS long)
