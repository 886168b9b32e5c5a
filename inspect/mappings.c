// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "mappings.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "basics.h"

enum field {
	RANGE,
	RIGHTS,
	OFFSET,
	DEVICE,
	INODE,
	FIELDS,
};

/* A file's data follows its code. That leaves out the heap, and files that are merely mapped. */
void for_each_data_mapping(const struct process *process,
			   void (*visit)(const struct mapping *mapping, void *opaque), void *opaque)
{
	FILE *maps = process_file(process, "maps");
	char *line = NULL, path[PATH_MAX];
	unsigned long long code_inode = 0;
	size_t room = 0;

	if (!maps && (errno == ENOENT || errno == ESRCH))
		return;
	if (!maps)
		process_refused(process, errno);
	while (getline(&line, &room, maps) > 0) {
		struct mapping mapping = { .path = path };
		char *fields[FIELDS], *rest, *dash;
		unsigned long long inode;

		for (int i = 0; i < FIELDS; i++)
			fields[i] = strtok_r(i ? NULL : line, " ", &rest);
		inode = fields[INODE] ? strtoull(fields[INODE], NULL, 10) : 0;
		if (inode && strchr(fields[RIGHTS], 'x'))
			code_inode = inode;
		if (!inode || inode != code_inode || !strchr(fields[RIGHTS], 'w'))
			continue;
		mapping.start = strtoull(fields[RANGE], &dash, 16);
		mapping.end = strtoull(dash + 1, NULL, 16);
		rest += strspn(rest, " ");
		copy_printable(path, sizeof(path), rest, strcspn(rest, "\n"));
		visit(&mapping, opaque);
	}
	free(line);
	fclose(maps);
}
