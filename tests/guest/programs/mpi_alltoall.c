// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Every MPI rank sends each other rank a block of its own, and checks every word that it gets. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_RANKS 8
#define MAX_WORDS (1 << 17)

/* libfabric sends these inline, eagerly, in segments, and by rendezvous. */
static const int sizes[] = { 1, 1000, 10000, MAX_WORDS };

static uint32_t outgoing[MAX_RANKS * MAX_WORDS], incoming[MAX_RANKS * MAX_WORDS];

static uint32_t word_of(int sender, int receiver, int words, int index)
{
	return (index + 1U) * 2654435761U * (2U * (sender * MAX_RANKS + receiver) + 1) + words;
}

int main(int argc, char **argv)
{
	char host[MPI_MAX_PROCESSOR_NAME];
	int rank, ranks, length;
	size_t bytes = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Get_processor_name(host, &length);
	if (ranks > MAX_RANKS)
		MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	for (size_t size = 0; size < sizeof(sizes) / sizeof(sizes[0]); size++) {
		int words = sizes[size];

		for (int i = 0; i < ranks * words; i++)
			outgoing[i] = word_of(rank, i / words, words, i % words);
		MPI_Alltoall(outgoing, words, MPI_UINT32_T, incoming, words, MPI_UINT32_T,
			     MPI_COMM_WORLD);
		for (int i = 0; i < ranks * words; i++) {
			if (incoming[i] == word_of(i / words, rank, words, i % words))
				continue;
			fprintf(stderr, "blocks of %d words: word %d is wrong\n", words, i);
			MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
		}
		bytes += words * sizeof(incoming[0]);
	}
	printf("rank %d on %s: %zu bytes from each\n", rank, host, bytes);
	return MPI_Finalize();
}
