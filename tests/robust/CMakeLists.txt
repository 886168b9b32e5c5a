# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Attempts to break the provider's promise. Documentation/testing.md describes them.

add_library(robust-support STATIC
  polls.c tally.c reference/ledger.c reference/polling.c reference/posting.c reference/sharing.c
  reference/world.c)
target_include_directories(robust-support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(robust-support PUBLIC native-support mana::dv)

add_custom_target(robust-tests)

# Builds TOPIC_test.c, with any further sources, into bin/robust-TOPIC.
function(robust_program topic)
  add_executable(robust-${topic} ${topic}_test.c ${ARGN})
  # Linked even if no manadv function is called: under ASan, dlopen() misses the run path.
  # The stand-in comes first, since it replaces a function of libibverbs.
  target_link_libraries(robust-${topic}
    PRIVATE robust-support -Wl,--no-as-needed manasim-uverbs mana::dv)
  add_dependencies(robust-tests robust-${topic})
endfunction()

robust_program(sequence)
target_link_libraries(robust-sequence PRIVATE mana_model)
mana_register_test(robust-sequence COMMAND robust-sequence 1 100)
# Over eight million actions
mana_register_test(robust-sequence-long COMMAND robust-sequence 1001 4000 LABELS long TIMEOUT 3600)

foreach(topic bad_device misuse network)
  robust_program(${topic})
  mana_register_test(robust-${topic} COMMAND robust-${topic})
endforeach()

foreach(topic interleaving system_calls waiting)
  robust_program(${topic} intruder.c)
  mana_register_test(robust-${topic} COMMAND robust-${topic})
endforeach()

add_library(robust-forgery STATIC forgery/ethernet.c forgery/packet.c forgery/rdma.c
  "${PROJECT_SOURCE_DIR}/providers/mana/eth/packet.c")
target_include_directories(robust-forgery PRIVATE "${PROJECT_SOURCE_DIR}/providers/mana")
target_link_libraries(robust-forgery PUBLIC robust-support)

robust_program(script)
target_link_libraries(robust-script PRIVATE robust-forgery fuzz_seed)
mana_register_test(robust-script COMMAND robust-script)

# A sanitizer allocates while it starts, before instrumented code can run.
set_source_files_properties(heap.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

robust_program(failing_calls heap.c)
foreach(kernel 7.3 6.12)
  mana_register_test(robust-failing_calls-${kernel} COMMAND robust-failing_calls
    ENVIRONMENT MANASIM_KERNEL=${kernel})
endforeach()

robust_program(scale heap.c instructions.c)
mana_register_test(robust-scale COMMAND robust-scale)

robust_program(rings heap.c intruder.c)
mana_register_test(robust-rings COMMAND robust-rings)

robust_program(preemption heap.c instructions.c intruder.c)
mana_register_test(robust-preemption COMMAND robust-preemption ENVIRONMENT PREEMPTION_PLACES=6)
mana_register_test(robust-preemption-long COMMAND robust-preemption LABELS long TIMEOUT 3600
  ENVIRONMENT PREEMPTION_PLACES=300)

robust_program(limits heap.c)
mana_register_test(robust-limits COMMAND robust-limits)

robust_program(srq_faults srq_server.c)
mana_register_test(robust-srq_faults COMMAND robust-srq_faults)

robust_program(srq_shares srq_server.c)
mana_register_test(robust-srq_shares COMMAND robust-srq_shares)
mana_register_test(robust-srq_shares-long COMMAND robust-srq_shares LABELS long TIMEOUT 1800
  ENVIRONMENT IDLE_QPS=2000)

robust_program(srq_race)
mana_register_test(robust-srq_race COMMAND robust-srq_race LABELS thread TIMEOUT 600)

robust_program(crowd)
mana_register_test(robust-crowd COMMAND robust-crowd LABELS thread TIMEOUT 600
  ENVIRONMENT MANASIM_KERNEL=7.3-ud)
mana_register_test(robust-crowd-long COMMAND robust-crowd LABELS long TIMEOUT 600
  ENVIRONMENT MANASIM_KERNEL=7.3-ud CROWD_QPS=4000)

robust_program(race)
foreach(kernel 7.3 6.12)
  mana_register_test(robust-race-${kernel} COMMAND robust-race LABELS thread TIMEOUT 600
    ENVIRONMENT MANASIM_KERNEL=${kernel})
endforeach()
