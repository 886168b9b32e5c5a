// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "queue/poll_ex.h"

#define DEFINE_READER(type, field)                     \
	static type read_##field(struct ibv_cq_ex *cq) \
	{                                              \
		return ex_to_mana_cq(cq)->shown.field; \
	}

DEFINE_READER(enum ibv_wc_opcode, opcode)
DEFINE_READER(uint32_t, vendor_err)
DEFINE_READER(uint32_t, byte_len)
DEFINE_READER(__be32, imm_data)
DEFINE_READER(uint32_t, qp_num)
DEFINE_READER(uint32_t, src_qp)
DEFINE_READER(unsigned int, wc_flags)
DEFINE_READER(uint8_t, sl)

/* Fields that mean nothing here read as zero, so that no reader is a NULL call. */
static uint8_t read_zero8(struct ibv_cq_ex *cq)
{
	return 0;
}

static uint16_t read_zero16(struct ibv_cq_ex *cq)
{
	return 0;
}

static uint32_t read_zero32(struct ibv_cq_ex *cq)
{
	return 0;
}

static uint64_t read_zero64(struct ibv_cq_ex *cq)
{
	return 0;
}

static void read_no_tag(struct ibv_cq_ex *cq, struct ibv_wc_tm_info *info)
{
	*info = (struct ibv_wc_tm_info){};
}

void mana_cq_set_readers(struct ibv_cq_ex *cq)
{
	cq->read_opcode = read_opcode;
	cq->read_vendor_err = read_vendor_err;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_src_qp = read_src_qp;
	cq->read_wc_flags = read_wc_flags;
	cq->read_sl = read_sl;
	cq->read_cvlan = read_zero16;
	cq->read_dlid_path_bits = read_zero8;
	cq->read_slid = cq->read_flow_tag = read_zero32;
	cq->read_completion_ts = cq->read_completion_wallclock_ns = read_zero64;
	cq->read_tm_info = read_no_tag;
}
