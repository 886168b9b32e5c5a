// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "suite.h"

const struct topic topics[] = {
	{ "data", data_cases },
	{ "ordering", ordering_cases },
	{ "caps", caps_cases },
	{ "refusals", refusal_cases },
	{ "errors", error_cases },
	{ "statuses", status_cases },
	{ "discovery", discovery_cases },
	{ "flush", flush_cases },
	{ "disconnects", disconnect_cases },
	{ "states", state_cases },
	{ "inline", inline_cases },
	{ "cq", cq_cases },
	{ "crowds", crowd_cases },
	{ "handlers", handler_cases },
	{ "events", event_cases },
	{ "batches", batch_cases },
	{ "srq", srq_cases },
	{ "ud", ud_cases },
	{ "domains", domain_cases },
	{ "concurrency", concurrency_cases },
	{ "unsupported", unsupported_cases },
	{},
};
