// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stddef.h>

#include "queue/words.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define REPORT "report it, with this line and dmesg"
#define LOCAL_KEY "use the lkey of a live MR in the QP's PD"
#define LOCAL_RANGE "keep each SGE within its MR"
#define REMOTE_KEY "give the peer the rkey of a live MR in the QP's PD"
#define ASK_THE_PEER "the peer's log has its reason"

/* Codes and meanings are those of Microsoft's drivers: see Documentation/hardware.md. */
static const struct mana_vendor_error vendor_errors[] = {
	/* In what the peer sent */
	{ 0x003, IBV_WC_REM_INV_REQ_ERR, "the peer sent an invalid request",
	  "compare both ends' path_mtu, qp_access_flags and limits on READs" },
	{ 0x005, IBV_WC_LOC_LEN_ERR, "a packet has a wrong length",
	  "give both ends the same path_mtu" },
	{ 0x043, IBV_WC_REM_ACCESS_ERR, "the peer used a bad rkey", REMOTE_KEY },
	{ 0x083, IBV_WC_REM_ACCESS_ERR, "the peer lacks the right to that memory",
	  "grant REMOTE_READ or REMOTE_WRITE in the MR and in qp_access_flags" },
	{ 0x0c3, IBV_WC_REM_ACCESS_ERR, "the peer reached outside the MR",
	  "check the address and length that it was given" },
	{ 0x102, IBV_WC_LOC_LEN_ERR, "the message is longer than the receive",
	  "post larger receives" },
	{ 0x10f, IBV_WC_LOC_LEN_ERR, "a READ's response has a wrong length",
	  "give both ends the same path_mtu" },

	/* In the peer's answer, or its silence */
	{ 0x161, IBV_WC_REM_INV_REQ_ERR, "the peer found the request invalid",
	  "its receive may be too small; " ASK_THE_PEER },
	{ 0x162, IBV_WC_REM_ACCESS_ERR, "the peer refused access to its memory",
	  "check the rkey, the remote address and length, and the rights of its MR and QP" },
	{ 0x163, IBV_WC_REM_OP_ERR, "the peer could not carry out the request", ASK_THE_PEER },
	{ 0x164, IBV_WC_RNR_RETRY_EXC_ERR, "the peer had no receive posted",
	  "have it post receives sooner, or raise rnr_retry" },
	{ 0x1c6, IBV_WC_RETRY_EXC_ERR, "the peer did not answer",
	  "check that its QP is alive and in RTR or RTS, both ends' GIDs, QP numbers and PSNs, and that UDP port 4791 gets through" },

	/* In the program's SGEs */
	{ 0x143, IBV_WC_LOC_PROT_ERR, "a buffer to receive into has a bad lkey", LOCAL_KEY },
	{ 0x183, IBV_WC_LOC_PROT_ERR, "a buffer to receive into is not writable",
	  "register it with IBV_ACCESS_LOCAL_WRITE" },
	{ 0x1c3, IBV_WC_LOC_PROT_ERR, "a buffer to receive into lies outside its MR", LOCAL_RANGE },
	{ 0x206, IBV_WC_LOC_PROT_ERR, "the data to send may not be read", LOCAL_KEY },
	{ 0x207, IBV_WC_LOC_PROT_ERR, "the data to send lies outside its MR", LOCAL_RANGE },
	{ 0x208, IBV_WC_LOC_PROT_ERR, "the data to send has a bad lkey", LOCAL_KEY },
	{ 0x216, IBV_WC_LOC_QP_OP_ERR, "the adapter refused the send's length",
	  "stay within the port's max_msg_sz, and on UD within its MTU" },
	{ 0x217, IBV_WC_LOC_QP_OP_ERR, "the adapter refused the MTU",
	  "keep path_mtu within the port's active_mtu" },
	{ 0x214, IBV_WC_FATAL_ERR, "the adapter refused the source GID",
	  "check that the netdev still has that address" },

	{ 0x1c7, IBV_WC_WR_FLUSH_ERR, "the QP was stopped with requests outstanding",
	  "that is usual after a move to ERR" },

	/* Nothing that a program does through verbs should cause the rest. */
	{ 0x108, IBV_WC_FATAL_ERR, "the adapter found the receiver misbehaving", REPORT },
	{ 0x109, IBV_WC_LOC_QP_OP_ERR, "a receive WQE is malformed", REPORT },
	{ 0x10a, IBV_WC_FATAL_ERR, "the receiver has a wrong client id", REPORT },
	{ 0x10b, IBV_WC_LOC_ACCESS_ERR, "the receiver has a wrong function id", REPORT },
	{ 0x10c, IBV_WC_FATAL_ERR, "PCIe failed in a receive", REPORT },
	{ 0x111, IBV_WC_FATAL_ERR, "the adapter found no receive WQE", REPORT },
	{ 0x145, IBV_WC_FATAL_ERR, "the receive ring has a bad key", REPORT },
	{ 0x185, IBV_WC_FATAL_ERR, "the receive ring may not be read", REPORT },
	{ 0x1c5, IBV_WC_FATAL_ERR, "a receive WQE lies outside its ring", REPORT },
	{ 0x201, IBV_WC_LOC_QP_OP_ERR, "a send WQE is corrupt", REPORT },
	{ 0x202, IBV_WC_LOC_PROT_ERR, "the send ring may not be read", REPORT },
	{ 0x203, IBV_WC_LOC_PROT_ERR, "a send WQE lies outside its ring", REPORT },
	{ 0x204, IBV_WC_LOC_PROT_ERR, "the send ring has a bad key", REPORT },
	{ 0x205, IBV_WC_LOC_QP_OP_ERR, "PCIe failed on a send WQE", REPORT },
	{ 0x209, IBV_WC_LOC_QP_OP_ERR, "PCIe failed on the data to send", REPORT },
	{ 0x20a, IBV_WC_LOC_QP_OP_ERR, "the send queue is in a wrong state", REPORT },
	{ 0x20b, IBV_WC_LOC_QP_OP_ERR, "the adapter found the sender misbehaving", REPORT },
	{ 0x210, IBV_WC_LOC_QP_OP_ERR, "a send WQE has a wrong size", REPORT },
	{ 0x211, IBV_WC_LOC_QP_OP_ERR, "a send WQE has a bad field", REPORT },
	{ 0x212, IBV_WC_FATAL_ERR, "the adapter has the QP in a wrong state", REPORT },
	{ 0x213, IBV_WC_FATAL_ERR, "a translation table is invalid", REPORT },
	{ 0x215, IBV_WC_LOC_QP_OP_ERR, "the adapter does not support the send WQE", REPORT },
	{ 0x218, IBV_WC_FATAL_ERR, "the send belongs to another function", REPORT },
	{ 0x220, IBV_WC_LOC_PROT_ERR, "a key command found no key", REPORT },
	{ 0x221, IBV_WC_LOC_PROT_ERR, "a key command has a bad index", REPORT },
	{ 0x222, IBV_WC_LOC_PROT_ERR, "a key command has a bad tag", REPORT },
	{ 0x223, IBV_WC_LOC_PROT_ERR, "a key command has a wrong PD", REPORT },
	{ 0x224, IBV_WC_LOC_PROT_ERR, "a key command lacks rights", REPORT },
	{ 0x225, IBV_WC_LOC_PROT_ERR, "a key command overflows its page table", REPORT },
	{ 0x226, IBV_WC_LOC_PROT_ERR, "a key command's page table has a wrong length", REPORT },
	{ 0x227, IBV_WC_LOC_PROT_ERR, "a key command is illegal", REPORT },
};

/* Only the last stops the queue. */
static const struct mana_vendor_error ethernet_errors[] = {
	{ 33, IBV_WC_LOC_QP_OP_ERR, "the frame was dropped for its source address",
	  "send from the port's own MAC address" },
	{ 34, IBV_WC_LOC_LEN_ERR, "the frame was dropped for its length",
	  "stay within the MTU, or use TSO" },
	{ 35, IBV_WC_LOC_QP_OP_ERR, "the frame was dropped for invalid metadata", REPORT },
	{ 36, IBV_WC_LOC_QP_OP_ERR, "the frame was dropped for its EtherType", "send IP or ARP" },
	{ 37, IBV_WC_LOC_QP_OP_ERR, "the frame was dropped for its headers",
	  "check that they fit the offloads that it asks for" },
	{ 38, IBV_WC_LOC_QP_OP_ERR, "the frame was dropped, as the function is disabled",
	  "see dmesg" },
	{ 39, IBV_WC_LOC_QP_OP_ERR, "the frame was dropped for its port index", REPORT },
	{ 40, IBV_WC_LOC_QP_OP_ERR, "the frame was dropped, as the port is disabled", "see dmesg" },
	{ 41, IBV_WC_LOC_QP_OP_ERR, "the frame was dropped for its VLAN tag", "send it untagged" },
	{ 42, IBV_WC_LOC_QP_OP_ERR, "the adapter disabled the queue",
	  "check the send's lkeys and TSO header, and create a new QP and CQ" },
};

static const struct mana_vendor_error *find(const struct mana_vendor_error *errors, size_t count,
					    uint32_t code)
{
	/* For 0 too: an error CQE is never a success. */
	static const struct mana_vendor_error unknown = {
		0, IBV_WC_GENERAL_ERR, "the adapter gave a code that no public driver knows", REPORT
	};

	for (size_t i = 0; i < count; i++)
		if (errors[i].code == code)
			return &errors[i];
	return &unknown;
}

const struct mana_vendor_error *mana_vendor_error(uint32_t code)
{
	return find(vendor_errors, COUNT_OF(vendor_errors), code);
}

const struct mana_vendor_error *mana_ethernet_error(uint32_t code)
{
	return find(ethernet_errors, COUNT_OF(ethernet_errors), code);
}

#define NAME(prefix, name) [prefix##name] = #name
#define LOOK_UP(names, number) \
	((size_t)(number) < COUNT_OF(names) && (names)[number] ? (names)[number] : "unknown")

const char *mana_state_name(enum ibv_qp_state state)
{
	static const char *const names[] = {
		NAME(IBV_QPS_, RESET), NAME(IBV_QPS_, INIT), NAME(IBV_QPS_, RTR),
		NAME(IBV_QPS_, RTS),   NAME(IBV_QPS_, SQD),  NAME(IBV_QPS_, SQE),
		NAME(IBV_QPS_, ERR),
	};

	return LOOK_UP(names, state);
}

const char *mana_qp_type_name(enum ibv_qp_type type)
{
	static const char *const names[] = {
		NAME(IBV_QPT_, RC),	    NAME(IBV_QPT_, UC),	      NAME(IBV_QPT_, UD),
		NAME(IBV_QPT_, RAW_PACKET), NAME(IBV_QPT_, XRC_SEND), NAME(IBV_QPT_, XRC_RECV),
	};

	return type == IBV_QPT_DRIVER ? "DRIVER" : LOOK_UP(names, type);
}

const char *mana_wc_opcode_name(enum ibv_wc_opcode opcode)
{
	static const char *const names[] = {
		NAME(IBV_WC_, SEND),
		NAME(IBV_WC_, RDMA_WRITE),
		NAME(IBV_WC_, RDMA_READ),
		NAME(IBV_WC_, TSO),
	};

	return opcode & IBV_WC_RECV ? "RECV" : LOOK_UP(names, opcode);
}

#define ATTRIBUTE(name) [__builtin_ctz(IBV_QP_##name)] = #name

const char *mana_attribute_name(unsigned int bit)
{
	static const char *const names[32] = {
		ATTRIBUTE(STATE),
		ATTRIBUTE(CUR_STATE),
		ATTRIBUTE(EN_SQD_ASYNC_NOTIFY),
		ATTRIBUTE(ACCESS_FLAGS),
		ATTRIBUTE(PKEY_INDEX),
		ATTRIBUTE(PORT),
		ATTRIBUTE(QKEY),
		ATTRIBUTE(AV),
		ATTRIBUTE(PATH_MTU),
		ATTRIBUTE(TIMEOUT),
		ATTRIBUTE(RETRY_CNT),
		ATTRIBUTE(RNR_RETRY),
		ATTRIBUTE(RQ_PSN),
		ATTRIBUTE(MAX_QP_RD_ATOMIC),
		ATTRIBUTE(ALT_PATH),
		ATTRIBUTE(MIN_RNR_TIMER),
		ATTRIBUTE(SQ_PSN),
		ATTRIBUTE(MAX_DEST_RD_ATOMIC),
		ATTRIBUTE(PATH_MIG_STATE),
		ATTRIBUTE(CAP),
		ATTRIBUTE(DEST_QPN),
	};

	return bit ? names[__builtin_ctz(bit)] : NULL;
}
