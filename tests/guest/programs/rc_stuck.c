/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * rc_stuck DEVICE GID_INDEX
 * Posts a send and no receive, prints its process's number, and waits until its input ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "rc_link.h"

#define TIMEOUT 20 /* 4 seconds, which no answer takes even on a slow host */

int main(int argc, char **argv)
{
	struct rc_link link;

	REQUIRE(argc == 3);
	link_open(&link, argv[1], argv[2], TIMEOUT);
	link_send(&link, 1, IBV_WR_SEND, 64);
	printf("process %d waits\n", getpid());
	getchar();
	link_close(&link);
	return EXIT_SUCCESS;
}
