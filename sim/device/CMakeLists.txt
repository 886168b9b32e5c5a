# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(mana_model STATIC
  bar.c channel.c checksum.c command.c counters.c cq.c device_memory.c discovery.c doorbell.c eq.c
  id_table.c model.c mr.c object.c pd.c region.c schedule.c settings.c wire.c wq.c
  ethernet/offload.c ethernet/packet.c ethernet/queue.c ethernet/receive.c ethernet/rss.c
  ethernet/statistics.c ethernet/transmit.c ethernet/vport.c)
target_include_directories(mana_model PUBLIC "${PROJECT_SOURCE_DIR}/sim")
add_subdirectory(rnic)
