# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(model_trace STATIC trace.c sparse_memory.c)
target_link_libraries(model_trace PUBLIC mana_model)

add_library(model_replay OBJECT replay.c mutate.c)
target_link_libraries(model_replay PUBLIC model_trace ZLIB::ZLIB)

foreach(part command frame queue)
  mana_add_fuzzer(model_${part}_fuzzer SOURCES ${part}_fuzzer.c LIBRARIES model_replay)
  mana_register_fuzzer(model_${part}_fuzzer model -max_len=32768)
endforeach()

add_executable(model_seeds_test seeds_test.c frame_fuzzer.c)
target_link_libraries(model_seeds_test PRIVATE model_trace ZLIB::ZLIB PkgConfig::CMOCKA)
add_dependencies(fuzzers model_seeds_test)

# In the fuzzers' build, the linker puts the recorder between the model's tests and the model.
add_library(model_recorder OBJECT record.c)
target_link_libraries(model_recorder PUBLIC model_trace fuzz_seed)
foreach(function create destroy reset bar_write doorbell receive set_link run execute open_eq
    inject_cqe)
  target_link_options(model_recorder INTERFACE "LINKER:--wrap=model_${function}")
endforeach()

if(MANA_SANITIZE STREQUAL "fuzzer")
  set(folder "${PROJECT_SOURCE_DIR}/tests/model")
  get_property(subfolders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  set(programs "")
  foreach(folder IN LISTS folder subfolders)
    get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
    list(APPEND programs ${targets})
  endforeach()
  list(FILTER programs INCLUDE REGEX "^[a-z_]+_test$")
  foreach(program IN LISTS programs)
    target_link_libraries(${program} PRIVATE model_recorder)
  endforeach()
  mana_add_seeds(model ${programs})
  mana_register_test(model_seeds_test LABELS fuzz NEEDS model_seeds
    COMMAND model_seeds_test "${fuzz_output}/seeds/model")
endif()
