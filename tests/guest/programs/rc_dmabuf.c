/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * rc_dmabuf DEVICE GID_INDEX
 * Registers a part of a dma-buf, prints its key, and reads its peer's. Each end then WRITEs to the
 * other's dma-buf, checks every byte of its own, and waits until its input ends.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rc_link.h"

#define TIMEOUT 20 /* 4 seconds, which no answer takes even on a slow host */
#define DMABUF_BYTES 0x8000
/* The MR starts and ends inside a page, and its address is unlike its offset. */
#define MR_OFFSET 0x1234
#define MR_BYTES 0x4321
#define MR_ADDRESS (0x70000000 + MR_OFFSET)

static uint8_t pattern(size_t index)
{
	return 1 + index % 251;
}

static int create_dmabuf(const uint8_t **bytes)
{
	int memory = memfd_create("dma-buf", MFD_ALLOW_SEALING);
	struct udmabuf_create wanted = { .memfd = memory, .size = DMABUF_BYTES };
	int exporter = open("/dev/udmabuf", O_RDWR);

	REQUIRE(memory >= 0 && exporter >= 0);
	REQUIRE(!ftruncate(memory, DMABUF_BYTES) && !fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
	*bytes = mmap(NULL, DMABUF_BYTES, PROT_READ, MAP_SHARED, memory, 0);
	REQUIRE(*bytes != MAP_FAILED);
	return ioctl(exporter, UDMABUF_CREATE, &wanted);
}

static void write_to_peer(struct rc_link *link)
{
	char line[32];

	REQUIRE(fgets(line, sizeof(line), stdin));
	link->peer_key = strtoul(line, NULL, 16);
	link->peer_address = MR_ADDRESS;
	for (size_t i = 0; i < MR_BYTES; i++)
		link->buffer[i] = pattern(i);
	link_send(link, 1, IBV_WR_RDMA_WRITE_WITH_IMM, MR_BYTES);
	REQUIRE(link_await(link->send_cq).status == IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	const uint8_t *bytes;
	int dmabuf = create_dmabuf(&bytes);
	struct rc_link link;
	struct ibv_mr *mr;

	REQUIRE(argc == 3 && dmabuf >= 0);
	link_open(&link, argv[1], argv[2], TIMEOUT);
	mr = ibv_reg_dmabuf_mr(link.pd, MR_OFFSET, MR_BYTES, MR_ADDRESS, dmabuf,
			       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	if (!mr)
		err(EXIT_FAILURE, "ibv_reg_dmabuf_mr");
	link_receive(&link, 1, 0);
	printf("key %x\n", mr->rkey);

	write_to_peer(&link);
	REQUIRE(link_await(link.receive_cq).status == IBV_WC_SUCCESS);
	for (size_t i = 0; i < DMABUF_BYTES; i++) {
		bool registered = i >= MR_OFFSET && i < MR_OFFSET + MR_BYTES;

		REQUIRE(bytes[i] == (registered ? pattern(i - MR_OFFSET) : 0));
	}
	puts("arrived");

	getchar();
	REQUIRE(!ibv_dereg_mr(mr));
	link_close(&link);
	return EXIT_SUCCESS;
}
