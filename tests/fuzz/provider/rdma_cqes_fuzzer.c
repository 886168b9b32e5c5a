// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fuzzes the provider's decoder of an RNIC's CQEs. */
#include "forgery/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	static const struct endpoint *stage;

	if (!stage) {
		set_up_machine(NULL);
		stage = set_rdma_stage();
	}
	play_rdma_script(stage, (struct script){ data, bytes });
	return 0;
}
