// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#define _GNU_SOURCE
#include "locate.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "mana_stamp.h"
#include "mappings.h"
#include "memory.h"
#include "queue/registry.h"
#include "basics.h"

#define CHUNK_BYTES (1U << 20)

struct search {
	struct process *process;
	bool by_name; /* this pass is over the files named libmana, and not the others */
	char *chunk;
	struct providers found;
	/* For the message, if none is found */
	char unlabelled_path[PATH_MAX];
	char foreign_path[PATH_MAX];
	struct mana_registry_label foreign;
};

static bool read_label(struct process *process, uintptr_t address,
		       struct mana_registry_label *label)
{
	return READ(process, address, label) && (uintptr_t)label->self == address &&
	       !memcmp(label->mark, MANA_REGISTRY_MARK, sizeof(MANA_REGISTRY_MARK));
}

static bool is_this_build(const struct mana_registry_label *label)
{
	return !memcmp(label->header_digest, MANA_HEADER_DIGEST, sizeof(MANA_HEADER_DIGEST)) &&
	       !memcmp(label->version, MANA_VERSION, sizeof(MANA_VERSION)) &&
	       label->verbs_layout == MANA_VERBS_LAYOUT;
}

static void consider(struct search *search, const struct mapping *mapping, uintptr_t address)
{
	struct mana_registry_label label;

	if (!read_label(search->process, address, &label))
		return;
	if (!is_this_build(&label)) {
		search->foreign = label;
		snprintf(search->foreign_path, PATH_MAX, "%s", mapping->path);
	} else if (search->found.count < MOST_PROVIDERS) {
		search->found.registries[search->found.count++] = address;
	}
}

static void search_mapping(const struct mapping *mapping, void *opaque)
{
	const size_t mark_bytes = sizeof(MANA_REGISTRY_MARK);
	struct search *search = opaque;

	if ((strstr(basename(mapping->path), "libmana.") ||
	     strstr(basename(mapping->path), "libmana-")) != search->by_name)
		return;
	if (search->by_name)
		snprintf(search->unlabelled_path, PATH_MAX, "%s", mapping->path);
	/* Chunks overlap, so that each mark lies whole in exactly one. */
	for (uintptr_t start = mapping->start; start < mapping->end;
	     start += CHUNK_BYTES - (mark_bytes - 1)) {
		size_t bytes = min_t(size_t, mapping->end - start, CHUNK_BYTES);
		const char *end = search->chunk + bytes;

		if (!memory_read(search->process, start, search->chunk, bytes))
			return;
		for (const char *at = search->chunk;
		     (at = memmem(at, end - at, MANA_REGISTRY_MARK, mark_bytes)); at++)
			consider(search, mapping, start + (at - search->chunk));
	}
}

static _Noreturn void explain_foreign(const struct search *search)
{
	const struct mana_registry_label *label = &search->foreign;
	char version[sizeof(label->version)], digest[sizeof(label->header_digest)];

	COPY_PRINTABLE(version, label->version);
	COPY_PRINTABLE(digest, label->header_digest);
	give_up("process %d has another build of libmana: %s is version %s with headers %.8s%s, and this is for %s with %.8s. "
		"Use the mana-inspect that came with it; after an upgrade, restart the program",
		search->process->pid, search->foreign_path, version, digest,
		label->verbs_layout == MANA_VERBS_LAYOUT ? "" : " for another rdma-core",
		MANA_VERSION, MANA_HEADER_DIGEST);
}

static bool has_contexts(struct process *process, const struct providers *providers)
{
	struct mana_registry registry;

	for (size_t i = 0; i < providers->count; i++)
		if (READ(process, providers->registries[i], &registry) &&
		    (uintptr_t)registry.contexts.n.next !=
			    providers->registries[i] + offsetof(struct mana_registry, contexts))
			return true;
	return false;
}

static void search_process(struct process *process, struct search *search)
{
	*search = (struct search){ .process = process, .by_name = true };
	NEW_ARRAY(search->chunk, CHUNK_BYTES);
	for_each_data_mapping(process, search_mapping, search);
	/* It may be linked in, or renamed. Other files can be large, so they come last. */
	search->by_name = false;
	if (!has_contexts(process, &search->found))
		for_each_data_mapping(process, search_mapping, search);
	free(search->chunk);
}

struct providers locate_providers(struct process *process)
{
	struct search search;
	pid_t thread;

	memory_renew_allowance(process);
	/* The mappings are read through one thread, which may end meanwhile. */
	do {
		thread = process->thread;
		search_process(process, &search);
		process_refresh(process);
	} while (process->thread != thread && !has_contexts(process, &search.found));

	if (*search.foreign_path && !has_contexts(process, &search.found))
		explain_foreign(&search);
	if (search.found.count)
		return search.found;
	if (*search.unlabelled_path)
		give_up("process %d has loaded %s, which cannot be inspected: it is rdma-core's own provider (stock), or a libmana older than this program",
			process->pid, search.unlabelled_path);
	give_up("process %d (%s) has not loaded libmana", process->pid, process->name);
}

void check_providers_remain(struct process *process, const struct providers *providers)
{
	struct mana_registry_label label;

	for (size_t i = 0; i < providers->count; i++)
		if (!read_label(process, providers->registries[i], &label) ||
		    !is_this_build(&label))
			give_up("process %d no longer has libmana loaded", process->pid);
}
