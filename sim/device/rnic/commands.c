// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The RNIC's commands, as Linux's mana_ib sends them; those on QPs are in files of their own. */
#include <stdlib.h>

#include "device/eq.h"
#include "device/rnic/qp.h"
#include "device/rnic_hooks.h"

#define FEATURE_OFFERS_ERROR_CQES 4
#define FEATURE_WANTS_ERROR_CQES 1
#define CQE_BYTES 64

enum address_operation {
	ADDRESS_ADD = 1,
	ADDRESS_REMOVE = 2,
};

static void destroy_rnic(struct model *model, struct object *object)
{
	free(model->rnic);
	model->rnic = NULL;
}

static const struct object_type rnic_type = { "RNIC", destroy_rnic };

static void destroy_cq(struct model *model, struct object *object)
{
	struct rnic_cq *cq = CONTAINER_OF(object, struct rnic_cq, object);

	cq_close(model, &cq->cq);
	region_free(model, cq->cq.region);
	model->rnic->object.users--;
	free(cq);
}

const struct object_type rnic_cq_type = { "RNIC CQ", destroy_cq };

bool names_rnic(struct model *model, const struct command *command)
{
	/* Linux passes an application's RC QP on to the Ethernet device too. */
	return command->device == DEVICE_RNIC &&
	       object_find(model, get_le64(command->request), &rnic_type);
}

static bool offers_error_cqes(const struct model *model)
{
	return setting(model, SETTING_ERROR_CQES) == ERROR_CQES_ON;
}

static uint32_t query_limits(struct model *model, const struct command *command)
{
	uint32_t queues = setting(model, SETTING_MAX_QUEUES);
	uint32_t sq_bytes = setting(model, SETTING_MAX_QP_WR) * WQE_MAX_SEND_BYTES;
	uint32_t rq_bytes = setting(model, SETTING_MAX_QP_WR) * WQE_MAX_RECEIVE_BYTES;
	const uint32_t limits[] = {
		4 * queues,			 /* SQ ids */
		4 * queues,			 /* RQ ids */
		setting(model, SETTING_MAX_CQS), /* CQ ids */
		queues,				 /* QPs */
		setting(model, SETTING_MAX_CQS),
		setting(model, SETTING_MAX_MRS),
		setting(model, SETTING_MAX_PDS),
		setting(model, SETTING_MAX_READS), /* inbound */
		setting(model, SETTING_MAX_READS), /* outbound */
		setting(model, SETTING_MAX_MRS),   /* windows */
		0,				   /* SRQs */
		sq_bytes,			   /* requester */
		sq_bytes,			   /* responder */
		rq_bytes,			   /* requester */
		rq_bytes,			   /* responder */
		setting(model, SETTING_MAX_SEND_SGE),
		setting(model, SETTING_MAX_RECEIVE_SGE),
		0, /* inline bytes */
	};

	for (size_t i = 0; i < COUNT_OF(limits); i++)
		put_le32(command->response + 4 * i, limits[i]);
	put_le64(command->response + sizeof(limits), (uint64_t)offers_error_cqes(model)
							     << FEATURE_OFFERS_ERROR_CQES);
	return MODEL_STATUS_OK;
}

static uint32_t create_rnic(struct model *model, const struct command *command)
{
	uint32_t eq = get_le32(command->request);
	bool error_cqes = bit(get_le64(command->request + 8), FEATURE_WANTS_ERROR_CQES);
	struct rnic *rnic;

	if (model->rnic)
		return command_refuse(model, "the RNIC exists already");
	if (!eq_find(model, eq))
		return command_refuse(model, "there is no EQ %u", eq);
	if (error_cqes && !offers_error_cqes(model))
		return command_refuse(model, "error CQEs were not offered");

	rnic = calloc(1, sizeof(*rnic));
	if (!rnic || !object_add(model, &rnic->object, &rnic_type)) {
		free(rnic);
		return MODEL_STATUS_NO_RESOURCES;
	}
	rnic->fatal_eq = eq;
	rnic->error_cqes = error_cqes;
	model->rnic = rnic;
	put_le64(command->response, rnic->object.handle);
	return MODEL_STATUS_OK;
}

static uint32_t remove_rnic(struct model *model, const struct command *command)
{
	return object_destroy_by_handle(model, get_le64(command->request), &rnic_type);
}

static uint32_t configure_gid(struct model *model, const struct command *command)
{
	uint32_t operation = get_le32(command->request + 8);
	struct rnic *rnic = model->rnic;
	uint8_t gid[ROCE_GID_BYTES];
	int index;

	if (!names_rnic(model, command))
		return MODEL_STATUS_INVALID;
	copy_reversed(gid, command->request + 16, sizeof(gid));
	if (operation == ADDRESS_ADD) {
		if (rnic->gid_count == RNIC_MAX_GIDS)
			return MODEL_STATUS_NO_RESOURCES;
		memcpy(rnic->gids[rnic->gid_count++], gid, sizeof(gid));
		return MODEL_STATUS_OK;
	}

	index = rnic_find_gid(rnic, gid);
	if (operation != ADDRESS_REMOVE || index < 0)
		return command_refuse(model, "operation %u is not possible on this GID", operation);
	memmove(rnic->gids[index], rnic->gids[--rnic->gid_count], sizeof(gid));
	return MODEL_STATUS_OK;
}

static uint32_t configure_mac(struct model *model, const struct command *command)
{
	uint32_t operation = get_le32(command->request + 8);

	if (!names_rnic(model, command))
		return MODEL_STATUS_INVALID;
	if (operation != ADDRESS_ADD && operation != ADDRESS_REMOVE)
		return command_refuse(model, "there is no operation %u", operation);
	model->rnic->has_mac = operation == ADDRESS_ADD;
	copy_reversed(model->rnic->mac, command->request + 12, ROCE_MAC_BYTES);
	return MODEL_STATUS_OK;
}

static uint32_t create_cq(struct model *model, const struct command *command)
{
	uint32_t eq = get_le32(command->request + 16);
	uint32_t page = get_le32(command->request + 20);
	struct region *region;
	struct rnic_cq *cq;

	if (!names_rnic(model, command))
		return MODEL_STATUS_INVALID;
	region = region_find(model, get_le64(command->request + 8));
	if (!region)
		return MODEL_STATUS_INVALID;
	if (!eq_find(model, eq) || !doorbell_page_exists(model, page))
		return command_refuse(model, "there is no EQ %u, or no doorbell page %u", eq, page);
	if (region->bytes / CQE_BYTES > setting(model, SETTING_MAX_CQ_ENTRIES))
		return MODEL_STATUS_NO_RESOURCES;
	if (!is_ring(region, region->bytes))
		return command_refuse(model, "a CQ's ring is a power of two of whole pages");

	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return MODEL_STATUS_NO_RESOURCES;
	cq->cq = (struct cq){ .region = region,
			      .bytes = region->bytes,
			      .eq_id = eq,
			      .doorbell_page = page,
			      .is_rnic = true };
	if (!cq_open(model, &cq->cq) || !object_add(model, &cq->object, &rnic_cq_type)) {
		cq_close(model, &cq->cq);
		free(cq);
		return MODEL_STATUS_NO_RESOURCES;
	}
	cq->object.id = cq->cq.id;
	model->rnic->object.users++;
	region_consume(model, region);
	put_le64(command->response, cq->object.handle);
	put_le32(command->response + 8, cq->cq.id);
	return MODEL_STATUS_OK;
}

static uint32_t remove_cq(struct model *model, const struct command *command)
{
	if (!names_rnic(model, command))
		return MODEL_STATUS_INVALID;
	return object_destroy_by_handle(model, get_le64(command->request + 8), &rnic_cq_type);
}

static uint32_t query_counters(struct model *model, const struct command *command)
{
	/* Indexed as the port's hw_counters in sysfs. The model does not keep the others. */
	static const enum rnic_counter sources[] = {
		[0] = COUNTER_TIMEOUTS,		  [1] = COUNTER_RX_SEQUENCE_NAKS,
		[2] = COUNTER_RX_RNR_NAKS,	  [3] = COUNTER_TX_RNR_NAKS,
		[4] = COUNTER_TX_SEQUENCE_NAKS,	  [5] = COUNTER_RX_DUPLICATES,
		[6] = COUNTER_IMPLICIT_NAKS,	  [18] = COUNTER_RNR_RETRIES_EXHAUSTED,
		[19] = COUNTER_RETRIES_EXHAUSTED, [20] = COUNTER_QP_FAILURES,
		[27] = COUNTER_ROCE_TX_BYTES,	  [28] = COUNTER_ROCE_RX_BYTES,
		[29] = COUNTER_RX_SENDS,	  [30] = COUNTER_RX_WRITES,
		[31] = COUNTER_RX_READS,	  [32] = COUNTER_ROCE_TX_PACKETS,
		[33] = COUNTER_ROCE_RX_PACKETS,
	};

	if (!names_rnic(model, command))
		return MODEL_STATUS_INVALID;
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		if (sources[i])
			put_le64(command->response + 8 * i, model->counters[sources[i]]);
	return MODEL_STATUS_OK;
}

const struct command_handler rnic_commands[] = {
	{ 0x30001, "query RNIC limits", 0, query_limits },
	{ 0x30002, "create RNIC", 4, create_rnic },
	{ 0x30003, "destroy RNIC", 8, remove_rnic },
	{ 0x30004, "configure GID", 32, configure_gid },
	{ 0x30005, "configure RNIC MAC", 18, configure_mac },
	{ 0x30006, "create UD QP", 72, qp_create_ud },
	{ 0x30007, "destroy UD QP", 16, qp_destroy },
	{ 0x30008, "create RNIC CQ", 24, create_cq },
	{ 0x30009, "destroy RNIC CQ", 16, remove_cq },
	{ 0x3000a, "create RC QP", 116, qp_create_rc },
	{ 0x3000b, "destroy QP", 16, qp_destroy },
	{ 0x3000d, "modify QP", 120, qp_modify },
	{ 0x30020, "create UC QP", 84, qp_create_uc },
	{ 0x30022, "query RNIC counters", 8, query_counters },
	{ 0 },
};
