// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Finds out, through public verbs, whether a MANA reports an error by QP_FATAL alone. */
#include "suite.h"

bool lacks_error_cqes(void)
{
	struct pair pair = open_pair();
	struct wait wait = start_wait();
	struct ibv_wc wc;

	order_write(pair.near, .length = 1, .options = BAD_RKEY);
	while (!is_readable(adapter.context->async_fd)) {
		if (poll_once(pair.near, SEND_SIDE, &wc) || !keep_waiting(&wait))
			return false;
	}
	/* The event may be the far end's, or ahead of the CQE. It stays unread for now. */
	settle();
	settle();
	return !poll_once(pair.near, SEND_SIDE, &wc) && read_async_events(IBV_EVENT_QP_FATAL);
}
