/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The formats of Ethernet WQEs and CQEs. Documentation/hardware.md gives the evidence for each. */
#ifndef MANA_ETH_FORMATS_H
#define MANA_ETH_FORMATS_H

#include "hw/gdma.h"

enum {
	MANA_MAX_TSO_HEADER_BYTES = 255,
	MANA_MAX_TSO_BYTES = 65536,
	MANA_MAX_RSS_TABLE_LOG = 6,
};

/* The second 64-bit word of an Ethernet send, and the third of its long form */
#define ETH_WQE_LONG_FORM BIT_ULL(0)
#define ETH_WQE_IPV4 BIT_ULL(2)
#define ETH_WQE_IPV6 BIT_ULL(3)
#define ETH_WQE_IP_CHECKSUM BIT_ULL(4)
#define ETH_WQE_TCP_CHECKSUM BIT_ULL(5)
#define ETH_WQE_UDP_CHECKSUM BIT_ULL(6)
#define ETH_WQE_CQ_ID GENMASK_ULL(31, 8)
#define ETH_WQE_TRANSPORT_OFFSET GENMASK_ULL(41, 32)
#define ETH_WQE_SQ_FRAME GENMASK_ULL(55, 42)
#define ETH_WQE_SQ_FRAME_SHIFT 10
#define ETH_WQE_SHORT_VPORT GENMASK_ULL(63, 56)
#define ETH_WQE_LONG_VPORT GENMASK_ULL(59, 48)

enum eth_cqe_type {
	ETH_CQE_RECEIVED = 1,
	ETH_CQE_RECEIVED_SEVERAL = 2,
	ETH_CQE_TRUNCATED = 4,
	ETH_CQE_SENT = 32,
	ETH_CQE_SQ_DISABLED = 42,
};

enum eth_cqe_word {
	ETH_CQE_HEADER = 0,
	ETH_CQE_RECV_FLAGS = 1,
	ETH_CQE_FIRST_LENGTH = 2,
};

#define ETH_CQE_WORDS_PER_PACKET 3
#define ETH_CQE_MAX_PACKETS 4
#define ETH_CQE_TYPE GENMASK(5, 0)
#define ETH_CQE_LENGTH GENMASK(15, 0)
#define ETH_CQE_VLAN_ID GENMASK(11, 0)
#define ETH_CQE_HAS_VLAN BIT(12)
#define ETH_CQE_TRANSPORT_GOOD (BIT(27) | BIT(29))
#define ETH_CQE_ANY_CHECKSUM_BAD (BIT(14) | BIT(26) | BIT(28) | BIT(30))

#endif
