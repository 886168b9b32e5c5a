# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

# For the static library too
include_directories(${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})

# The minor version is above any of rdma-core's own, so that ldconfig prefers this file.
set(version 1.100.0)

set(stamp "${CMAKE_CURRENT_BINARY_DIR}/mana_stamp.h")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
list(REMOVE_ITEM headers "${stamp}")
add_custom_command(OUTPUT "${stamp}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${stamp}" -DVERSION=${version} "-DHEADERS=${headers}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/stamp.cmake"
  DEPENDS ${headers} stamp.cmake
  VERBATIM)
add_custom_target(mana-stamp DEPENDS "${stamp}")

rdma_shared_provider(mana libmana.map 1 ${version}
  "${stamp}"
  ah.c
  async.c
  cq.c
  mana.c
  manadv.c
  mr.c
  pd.c
  qp.c
  qp_state.c
  query.c
  srq.c
  wq.c
  eth/cq.c
  eth/packet.c
  eth/poll.c
  eth/port.c
  eth/post.c
  eth/qp.c
  eth/receiver.c
  eth/rss.c
  eth/send.c
  eth/send_queue.c
  eth/wq.c
  hw/cq_ring.c
  queue/batch.c
  queue/bounce.c
  queue/buf.c
  queue/context.c
  queue/cq.c
  queue/domain.c
  queue/events.c
  queue/fault.c
  queue/flush.c
  queue/id_map.c
  queue/keys.c
  queue/lock.c
  queue/log.c
  queue/path.c
  queue/poll_ex.c
  queue/qp.c
  queue/queue.c
  queue/receive.c
  queue/refusal.c
  queue/registry.c
  queue/words.c
  rdma/address.c
  rdma/cq.c
  rdma/drain.c
  rdma/failure.c
  rdma/last_acks.c
  rdma/line.c
  rdma/members.c
  rdma/origin.c
  rdma/poll.c
  rdma/post_send.c
  rdma/post_wr.c
  rdma/post_wr_datagram.c
  rdma/qp.c
  rdma/qp_rings.c
  rdma/rings.c
  rdma/send.c
  rdma/sort.c
  rdma/srq.c
  rdma/states.c
  rdma/status.c
  rdma/unusual.c
  rdma/watch.c
)

# Packing a WQE's fields into vector registers costs more than the stores that it saves.
# An empty poll is shorter than a cache line, and faster when it lies in one.
target_compile_options(mana PRIVATE -fno-tree-slp-vectorize -falign-functions=64)

add_dependencies(mana mana-stamp)

publish_headers(infiniband manadv.h)

rdma_pkg_config("mana" "libibverbs" "${CMAKE_THREAD_LIBS_INIT}")
