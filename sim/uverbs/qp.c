// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the RDMA core does to create a QP of any type. */
#include "command.h"
#include "machine.h"

static bool has_its_queues(const struct command *command, const struct qp *qp,
			   const struct ib_uverbs_qp_cap *cap)
{
	if (!qp->table)
		return qp->send_cq && qp->recv_cq;
	return !cap->max_recv_wr && !cap->max_recv_sge && (qp->send_cq || !cap->max_send_wr) &&
	       !attr_present(command, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE);
}

static int create_by_type(struct command *command, struct qp *qp,
			  const struct ib_uverbs_qp_cap *cap)
{
	switch (qp->type) {
	case IBV_QPT_RAW_PACKET:
		return qp->table ? create_rss_qp(command, qp) : create_raw_qp(command, qp, cap);
	case IBV_QPT_RC:
		return qp->table ? EINVAL : create_rnic_qp(command, qp, cap);
	case IBV_QPT_UC:
		return qp->table || !kernel_has(HAS_UC) ? EINVAL : create_rnic_qp(command, qp, cap);
	case IBV_QPT_UD:
		if (kernel_has(HAS_UD))
			return create_ud_qp(command, qp, cap);
		return kernel_has(HAS_GSI) ? EOPNOTSUPP : EINVAL;
	default:
		return EINVAL;
	}
}

int create_qp(struct command *command)
{
	struct qp *qp = command_create(command, OBJECT_QP, sizeof(*qp), NULL);
	struct ib_uverbs_qp_cap cap;
	int error;

	ATTR_READ(command, UVERBS_ATTR_CREATE_QP_CAP, cap);
	qp->type = attr_number(command, UVERBS_ATTR_CREATE_QP_TYPE);
	qp->pd = attr_object(command, UVERBS_ATTR_CREATE_QP_PD_HANDLE, OBJECT_PD);
	qp->send_cq = attr_object(command, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, OBJECT_CQ);
	qp->recv_cq = attr_object(command, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, OBJECT_CQ);
	qp->table = attr_object(command, UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE, OBJECT_TABLE);
	if (!qp->pd || !has_its_queues(command, qp, &cap) ||
	    attr_present(command, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE))
		return EINVAL;

	uobject_use(&qp->object, qp->pd);
	uobject_use(&qp->object, qp->send_cq);
	uobject_use(&qp->object, qp->recv_cq);
	uobject_use(&qp->object, qp->table);
	qp->object.events.user_handle = attr_number(command, UVERBS_ATTR_CREATE_QP_USER_HANDLE);
	qp->object.events.file = event_file_get(command->context->async_events);
	error = create_by_type(command, qp, &cap);
	if (error)
		return error;

	attr_set_number(command, UVERBS_ATTR_CREATE_QP_HANDLE, qp->object.handle);
	ATTR_WRITE(command, UVERBS_ATTR_CREATE_QP_RESP_CAP, cap);
	ATTR_WRITE(command, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, qp->number);
	return 0;
}
