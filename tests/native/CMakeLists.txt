# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The provider as shipped, under libibverbs, on the stand-in for the kernel.

add_library(native-support STATIC
  support/allocator.c support/connection.c support/datagrams.c support/fixture.c support/frames.c
  support/log.c support/raw.c support/suite.c support/threads.c support/wire_format.c)
target_compile_definitions(native-support PUBLIC _GNU_SOURCE)
# The vocabulary's macros let a caller's initialisers override their defaults.
target_compile_options(native-support PUBLIC -Wno-override-init)
target_include_directories(native-support
  PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/selftest")
target_link_libraries(native-support
  PUBLIC manasim-uverbs mana::verbs PkgConfig::CMOCKA PRIVATE mana_model ${CMAKE_DL_LIBS})

add_custom_target(native-tests)

# native_test(TOPIC [KERNELS version...] [LABELS label...])
# Builds TOPIC_test.c, and runs it on each kernel.
function(native_test topic)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "KERNELS;LABELS")
  if(NOT arg_KERNELS)
    set(arg_KERNELS 7.3 6.12 6.17)
  endif()
  add_executable(native-${topic} ${topic}_test.c)
  # Linked even if no manadv function is called: under ASan, dlopen() misses the run path.
  target_link_libraries(native-${topic} PRIVATE native-support -Wl,--no-as-needed mana::dv)
  add_dependencies(native-tests native-${topic})
  foreach(kernel IN LISTS arg_KERNELS)
    mana_register_test(native-${topic}-${kernel} COMMAND native-${topic} LABELS ${arg_LABELS}
      ENVIRONMENT MANASIM_KERNEL=${kernel})
  endforeach()
endfunction()

foreach(topic allocator arming bad_input dpdk error error_cqe fork polling queue raw_receive
    raw_send)
  native_test(${topic})
endforeach()
target_compile_definitions(native-raw_send PRIVATE HAVE_WR_FLUSH=$<BOOL:${HAVE_WR_FLUSH}>)
# Between them, these make each call into libibverbs, whose private ABI differs between releases.
foreach(topic device every_verb kernel_failure manadv memory transfer)
  native_test(${topic} LABELS release)
endforeach()
native_test(firmware_limits KERNELS 7.3)
native_test(kernels KERNELS 7.3) # which chooses each kernel itself
native_test(free_order KERNELS 7.3 7.3-ud 6.12 6.17)
native_test(ah KERNELS 7.3 6.12 LABELS release)
native_test(rereg KERNELS 7.3 6.12 LABELS release)
native_test(srq KERNELS 7.3 6.12 LABELS release)
native_test(ud KERNELS 7.3-ud LABELS release)
foreach(topic ud_address ud_depth ud_error ud_refusal)
  native_test(${topic} KERNELS 7.3-ud)
endforeach()
native_test(like_stock)
native_test(log KERNELS 7.3)
native_test(log_fault KERNELS 7.3)
native_test(wrap KERNELS 7.3)
mana_register_test(native-wrap-long COMMAND native-wrap LABELS long TIMEOUT 900
  ENVIRONMENT MANASIM_KERNEL=7.3-ud WRAP_UD=1)
native_test(standin KERNELS 7.3 LABELS thread)
native_test(standin_kernel KERNELS 7.3)
target_sources(native-standin_kernel PRIVATE ../guest/programs/uverbs_call.c)
target_include_directories(native-standin_kernel PRIVATE ../guest/programs)
native_test(thread LABELS thread)

# The model is wrong wherever stock fails on it.
add_executable(native-stock stock_test.c)
target_link_libraries(native-stock PRIVATE native-support)
target_compile_definitions(native-stock PRIVATE
  STOCK_PROVIDER="${PROJECT_BINARY_DIR}/stock/lib/libmana.so.1")
add_dependencies(native-stock stock)
add_dependencies(native-tests native-stock)
if(RDMA_CORE_VERSION VERSION_GREATER_EQUAL 53) # Before that, stock has no RC.
  mana_register_test(native-stock COMMAND native-stock LABELS release)
endif()

# comparison_test(TOPIC [SOURCE...])
# Links no provider: it loads ours and stock, each in a process of its own. It runs only on 65.0, as
# the stock provider of earlier releases has no UC, and repeats the first SGE of a request.
function(comparison_test topic)
  add_executable(native-${topic} ${topic}_test.c ${ARGN})
  target_link_libraries(native-${topic} PRIVATE native-support)
  target_compile_definitions(native-${topic} PRIVATE OUR_PROVIDER="$<TARGET_FILE:mana>"
    STOCK_PROVIDER="${PROJECT_BINARY_DIR}/stock/lib/libmana.so.1")
  add_dependencies(native-tests native-${topic})
  if(RDMA_CORE_VERSION VERSION_EQUAL 65.0)
    add_dependencies(native-${topic} mana stock)
    mana_register_test(native-${topic} COMMAND native-${topic} LABELS release
      ENVIRONMENT MANASIM_KERNEL=7.3)
  endif()
endfunction()

comparison_test(same_bytes)
comparison_test(locked_memory)
comparison_test(differential sloppy/connecting.c sloppy/program.c sloppy/traffic.c)
if(RDMA_CORE_VERSION VERSION_EQUAL 65.0)
  mana_register_test(native-differential-long COMMAND native-differential LABELS release long
    TIMEOUT 900 ENVIRONMENT PROGRAMS_PER_QUIRK=50)
endif()
