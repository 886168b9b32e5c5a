// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Two MPI ranks move data by the operations that the arguments name, and check every byte. Each
 * rank prints its host, and how many bytes each operation brought it.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WORDS (1 << 18)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* libfabric sends these inline, eagerly, in segments, and by rendezvous. */
static const int sizes[] = { 1, 16, 1000, 10000, MAX_WORDS };

static uint32_t outgoing[MAX_WORDS], incoming[MAX_WORDS];
static int rank, peer;

static uint32_t word_of(int sender, int words, int index)
{
	return (index + 1U) * 2654435761U * (sender + 1U) + words;
}

static void send_and_receive(int words)
{
	MPI_Sendrecv(outgoing, words, MPI_UINT32_T, peer, 0, incoming, words, MPI_UINT32_T, peer, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Takes its own share out of the sum, which must leave the peer's. */
static void allreduce(int words)
{
	MPI_Allreduce(outgoing, incoming, words, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < words; i++)
		incoming[i] -= outgoing[i];
}

static MPI_Win open_window(uint32_t *memory)
{
	MPI_Win window;

	MPI_Win_create(memory, MAX_WORDS * sizeof(*memory), sizeof(*memory), MPI_INFO_NULL,
		       MPI_COMM_WORLD, &window);
	MPI_Win_fence(0, window);
	return window;
}

static void close_window(MPI_Win window)
{
	MPI_Win_fence(0, window);
	MPI_Win_free(&window);
}

static void put(int words)
{
	MPI_Win window = open_window(incoming);

	MPI_Put(outgoing, words, MPI_UINT32_T, peer, 0, words, MPI_UINT32_T, window);
	close_window(window);
}

static void get(int words)
{
	MPI_Win window = open_window(outgoing);

	MPI_Get(incoming, words, MPI_UINT32_T, peer, 0, words, MPI_UINT32_T, window);
	close_window(window);
}

/* Adds its words to the peer's zeros. The first goes in two parts, and is fetched in between. */
static void atomic(int words)
{
	uint32_t parts[] = { outgoing[0] - 1, 1 }, fetched[] = { 1, 0 };
	MPI_Win window = open_window(incoming);

	for (size_t i = 0; i < COUNT(parts); i++) {
		MPI_Fetch_and_op(&parts[i], &fetched[i], MPI_UINT32_T, peer, 0, MPI_SUM, window);
		MPI_Win_fence(0, window);
	}
	MPI_Accumulate(outgoing + 1, words - 1, MPI_UINT32_T, peer, 1, words - 1, MPI_UINT32_T,
		       MPI_SUM, window);
	close_window(window);
	if (fetched[0] || fetched[1] != parts[0]) {
		fprintf(stderr, "an atomic fetched the wrong value\n");
		MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	}
}

static const struct operation {
	const char *name;
	void (*move)(int words);
} operations[] = {
	{ "sendrecv", send_and_receive },
	{ "allreduce", allreduce },
	{ "put", put },
	{ "get", get },
	{ "atomic", atomic },
};

static void check(const struct operation *operation)
{
	size_t bytes = 0;

	for (size_t size = 0; size < COUNT(sizes); size++) {
		int words = sizes[size];

		memset(incoming, 0, sizeof(incoming));
		for (int i = 0; i < words; i++)
			outgoing[i] = word_of(rank, words, i);
		operation->move(words);
		for (int i = 0; i < MAX_WORDS; i++) {
			if (incoming[i] == (i < words ? word_of(peer, words, i) : 0))
				continue;
			fprintf(stderr, "%s of %d words: word %d is wrong\n", operation->name,
				words, i);
			MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
		}
		bytes += words * sizeof(incoming[0]);
	}
	printf("rank %d: %s brought %zu bytes\n", rank, operation->name, bytes);
}

int main(int argc, char **argv)
{
	char host[MPI_MAX_PROCESSOR_NAME];
	int length;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	peer = 1 - rank;
	MPI_Get_processor_name(host, &length);
	printf("rank %d is on %s\n", rank, host);
	for (int argument = 1; argument < argc; argument++)
		for (size_t i = 0; i < COUNT(operations); i++)
			if (!strcmp(argv[argument], operations[i].name))
				check(&operations[i]);
	return MPI_Finalize();
}
