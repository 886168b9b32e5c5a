# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
target_sources(mana_model PRIVATE
  acknowledgement.c
  commands.c
  completion.c
  datagram.c
  failure.c
  port.c
  psn_arm.c
  qp.c
  qp_state.c
  receive_queue.c
  reply.c
  requester.c
  responder.c
  roce.c
  send_queue.c
  tables.c
  trailer.c
)
target_link_libraries(mana_model PRIVATE ZLIB::ZLIB)
