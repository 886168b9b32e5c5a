/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Numbers in words. It needs nothing else of the provider, so that a tool can be built with it.
 * Each function takes any number, and only the last can return NULL.
 */
#ifndef MANA_QUEUE_WORDS_H
#define MANA_QUEUE_WORDS_H

#include <infiniband/verbs.h>

struct mana_vendor_error {
	uint16_t code;
	enum ibv_wc_status status; /* of the request at fault */
	const char *cause;
	const char *cure;
};

/* For the vendor_err of an RDMA completion. An unknown code has the status GENERAL_ERR. */
const struct mana_vendor_error *mana_vendor_error(uint32_t code);
/* For that of a raw send, which is the type of its CQE */
const struct mana_vendor_error *mana_ethernet_error(uint32_t code);

/* As verbs.h names them, less the prefix */
const char *mana_state_name(enum ibv_qp_state state);
const char *mana_qp_type_name(enum ibv_qp_type type);
const char *mana_wc_opcode_name(enum ibv_wc_opcode opcode);
/* For one bit of an attribute mask; NULL if it has no name */
const char *mana_attribute_name(unsigned int bit);

#endif
