# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The target "stock": rdma-core's own MANA provider, unmodified, in stock/lib. Tests and the
# benchmark run it as a peer. It is compiled as rdma-core would compile it.

function(add_stock_provider)
  set(source_dir "${RDMA_CORE_TREE}/providers/mana")
  set(stock_dir "${PROJECT_BINARY_DIR}/stock")
  file(GLOB sources "${source_dir}/*.c")
  add_library(mana-stock SHARED EXCLUDE_FROM_ALL ${sources})

  file(MAKE_DIRECTORY "${stock_dir}/lib" "${stock_dir}/include/infiniband")
  foreach(header arch.h ib_user_ioctl_verbs.h opcode.h sa.h tm_types.h verbs.h verbs_api.h)
    file(CREATE_LINK "../../../include/infiniband/${header}"
      "${stock_dir}/include/infiniband/${header}" SYMBOLIC)
  endforeach()
  file(CREATE_LINK "${source_dir}/manadv.h" "${stock_dir}/include/infiniband/manadv.h" SYMBOLIC)
  file(CREATE_LINK libmana.so.1 "${stock_dir}/lib/${PROVIDER_LINK}" SYMBOLIC)
  foreach(link libibverbs.so libibverbs.so.1)
    file(CREATE_LINK ../../lib/libibverbs.so.1 "${stock_dir}/lib/${link}" SYMBOLIC)
  endforeach()

  get_directory_property(flags DIRECTORY "${RDMA_CORE_TREE}" DEFINITION CMAKE_C_FLAGS)
  get_directory_property(definitions DIRECTORY "${RDMA_CORE_TREE}" COMPILE_DEFINITIONS)
  get_directory_property(includes DIRECTORY "${RDMA_CORE_TREE}" INCLUDE_DIRECTORIES)
  set_target_properties(mana-stock PROPERTIES
    COMPILE_FLAGS "${flags}"
    COMPILE_DEFINITIONS "${definitions}"
    INCLUDE_DIRECTORIES "${stock_dir}/include;${includes}"
    OUTPUT_NAME mana
    SOVERSION 1
    VERSION 1.0.${RDMA_CORE_VERSION}
    LIBRARY_OUTPUT_DIRECTORY "${stock_dir}/lib")
  rdma_set_library_map(mana-stock "${source_dir}/libmana.map")
  target_link_libraries(mana-stock PRIVATE ccan_pic rdma_util_pic ibverbs Threads::Threads)
  add_custom_target(stock DEPENDS mana-stock)
endfunction()

add_stock_provider()
