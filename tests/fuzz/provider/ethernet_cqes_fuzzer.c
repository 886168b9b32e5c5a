// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fuzzes the provider's decoder of Ethernet CQEs. */
#include "forgery/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	static const struct raw_port *stage;

	if (!stage) {
		set_up_machine(NULL);
		stage = set_ethernet_stage();
	}
	play_ethernet_script(stage, (struct script){ data, bytes });
	return 0;
}
