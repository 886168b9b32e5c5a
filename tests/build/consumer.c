// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A program that links libmana as a user's would. It is compiled both as C and as C++. */
#include <stdio.h>
#include <string.h>

#include <infiniband/manadv.h>

static int describe_cq(struct ibv_context *context)
{
	struct ibv_cq *cq = ibv_create_cq(context, 128, NULL, NULL, 0);
	struct manadv_obj objects;
	struct manadv_cq ring;
	int err;

	if (!cq)
		return 1;
	memset(&objects, 0, sizeof(objects));
	objects.cq.in = cq;
	objects.cq.out = &ring;
	err = manadv_init_obj(&objects, MANADV_OBJ_CQ);
	if (!err)
		printf("%s: a ring of %u entries\n", context->device->name, ring.count);
	return ibv_destroy_cq(cq) || err;
}

int main(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	int failures = 0;

	if (!devices)
		return 1;
	for (struct ibv_device **device = devices; *device; device++) {
		struct ibv_context *context;

		if (strcmp((*device)->name, "mana_0") != 0)
			continue;
		context = ibv_open_device(*device);
		failures += !context || describe_cq(context) || ibv_close_device(context);
	}
	ibv_free_device_list(devices);
	return failures;
}
