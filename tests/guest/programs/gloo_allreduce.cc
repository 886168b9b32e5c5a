// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A checked ring allreduce over Gloo's ibverbs transport, on mana_0:
 *   gloo_allreduce RANK RANKS DIRECTORY [late]
 * With "late", rank 0 never connects its QPs, and the others do not wait for it.
 */
#include <cstdio>
#include <string>
#include <unistd.h>
#include <vector>

#include <gloo/allreduce_ring.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

using gloo::rendezvous::FileStore;

/* Gloo publishes a rank's own addresses, and only then reads those of its peers. */
struct StallingStore : FileStore {
	using FileStore::FileStore;
	bool stalls = false;

	void set(const std::string &key, const std::vector<char> &data) override
	{
		FileStore::set(key, data);
		if (stalls && key == "0")
			pause();
	}
};

static void barrier(FileStore &store, const std::string &name, int rank, int ranks)
{
	store.set(name + std::to_string(rank), { 1 });
	for (int other = 0; other < ranks; other++)
		store.wait({ name + std::to_string(other) }, std::chrono::seconds(120));
}

static bool sums_are_right(const std::shared_ptr<gloo::Context> &context, int count)
{
	/* Never freed: Gloo aborts if a buffer goes while one of its sends is pending. */
	int *numbers = new int[count];
	auto *ring = new gloo::AllreduceRing<int>(context, { numbers }, count);
	int ranks = context->size;

	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < count; i++)
			numbers[i] = (i + round + 1) << context->rank;
		ring->run();
		for (int i = 0; i < count; i++)
			if (numbers[i] != (i + round + 1) * ((1 << ranks) - 1))
				return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	int rank = std::stoi(argv[1]), ranks = std::stoi(argv[2]);
	auto device = gloo::transport::ibverbs::CreateDevice({ "mana_0", 1, 1 });
	auto context = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
	StallingStore store(argv[3]);

	store.stalls = argc > 4;
	context->setTimeout(std::chrono::seconds(120));
	context->connectFullMesh(store, device);
	if (!store.stalls)
		barrier(store, "connected", rank, ranks);
	for (int count : { 1, 1000, 100000 })
		if (!sums_are_right(context, count))
			return 1;
	barrier(store, "finished", rank, ranks);
	puts("correct");
	fflush(stdout);
	_exit(0);
}
