# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# An emulator has no process_vm_readv().
if(NOT MANA_INSPECT OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_library(inspect-support STATIC look.c)
target_link_libraries(inspect-support PUBLIC inspect native-support)

# inspect_test(TOPIC KERNEL...)
function(inspect_test topic)
  add_executable(inspect-${topic} ${topic}_test.c)
  # Linked even if no manadv function is called: under ASan, dlopen() misses the run path.
  target_link_libraries(inspect-${topic} PRIVATE inspect-support -Wl,--no-as-needed mana::dv)
  foreach(kernel IN LISTS ARGN)
    mana_register_test(inspect-${topic}-${kernel} COMMAND inspect-${topic}
      ENVIRONMENT MANASIM_KERNEL=${kernel})
  endforeach()
endfunction()

inspect_test(rows 7.3-ud 6.12)
inspect_test(findings 7.3 6.12)
inspect_test(damage 7.3)

add_executable(inspect-subject subject.c)
target_link_libraries(inspect-subject PRIVATE native-support ${CMAKE_DL_LIBS})
add_executable(inspect-static-subject subject.c $<TARGET_OBJECTS:mana>)
target_link_libraries(inspect-static-subject
  PRIVATE native-support rdma_util_pic ccan_pic ${CMAKE_DL_LIBS})

mana_register_cases(inspect-command command_cases
  NEEDS mana-inspect inspect-subject inspect-static-subject stock
  ENVIRONMENT "INSPECT=$<TARGET_FILE:mana-inspect>" "PROVIDER=$<TARGET_FILE:mana>"
    "STOCK=${PROJECT_BINARY_DIR}/stock/lib/libmana.so.1" "SUBJECT=$<TARGET_FILE:inspect-subject>"
    "STATIC_SUBJECT=$<TARGET_FILE:inspect-static-subject>")
