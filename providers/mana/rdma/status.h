/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Translates the adapter's error codes into the status of the request at fault. */
#ifndef MANA_RDMA_STATUS_H
#define MANA_RDMA_STATUS_H

#include <infiniband/verbs.h>

enum ibv_wc_status mana_status_of(uint32_t vendor_error);
/* For the oldest receive, which is not at fault unless the packet that failed was for it */
enum ibv_wc_status mana_receive_status_of(uint32_t vendor_error, uint8_t packet_opcode);
/* The whole code, from that in the CQE of a UC or UD send */
uint32_t mana_widen_send_error(uint32_t vendor_error);

#endif
