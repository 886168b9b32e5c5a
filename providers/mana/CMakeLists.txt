# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The minor version is above any of rdma-core's own, so that ldconfig prefers this file.
rdma_shared_provider(mana libmana.map 1 1.100.0
  async.c
  bounce.c
  buf.c
  cq.c
  cq_cursor.c
  cq_members.c
  cq_notify.c
  flush.c
  lock.c
  mana.c
  manadv.c
  mr.c
  packet.c
  pd.c
  poll.c
  poll_ex.c
  post_recv.c
  post_send.c
  post_wr.c
  qp.c
  qp_map.c
  qp_state.c
  query.c
  queue.c
  raw_poll.c
  raw_qp.c
  raw_send.c
  rdma_cqe.c
  rdma_errors.c
  rdma_qp.c
  rdma_qp_state.c
  rss.c
  send.c
  status.c
  wq.c
)

# Packing a WQE's fields into vector registers costs more than the stores that it saves.
# An empty poll is shorter than a cache line, and faster when it lies in one.
target_compile_options(mana PRIVATE -fno-tree-slp-vectorize -falign-functions=64)

publish_headers(infiniband manadv.h)

rdma_pkg_config("mana" "libibverbs" "${CMAKE_THREAD_LIBS_INIT}")
