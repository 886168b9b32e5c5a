/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Protection domains, memory keys, and every access that goes through a key. */
#ifndef DEVICE_MR_H
#define DEVICE_MR_H

#include "device/command.h"
#include "device/object.h"

/* What the hardware channel and each registered device get: a PD, and its key for bus addresses. */
#define KERNEL_PD 1
#define KERNEL_KEY 0x5a

struct pd {
	struct object object; /* its id is the PD number */
	bool allows_physical;
};

enum access {
	ACCESS_LOCAL_READ = 1 << 0,
	ACCESS_LOCAL_WRITE = 1 << 1,
	ACCESS_REMOTE_READ = 1 << 2,
	ACCESS_REMOTE_WRITE = 1 << 3,
};

enum mr_fault {
	MR_OK,
	MR_BAD_KEY, /* unknown, stale, or an unbound window */
	MR_WRONG_PD,
	MR_NO_RIGHTS,
	MR_OUT_OF_RANGE,
	MR_DMA_FAULT,
};

struct sge {
	uint64_t address;
	uint32_t key;
	uint32_t bytes;
};

/* Who asks: a PD number, and the one right that is needed. */
struct accessor {
	uint32_t pd;
	enum access access;
};

extern const struct object_type pd_type;
extern const struct command_handler pd_commands[], mr_commands[];

/* Reports a violation and returns NULL for a bad handle. Whoever keeps it adds to its users. */
struct pd *pd_find(struct model *model, uint64_t handle);

/*
 * A list is `count` SGEs; an rkey's range is a list of one. An SGE of no bytes is never checked.
 * A copy checks the part that it touches, and gives MR_OUT_OF_RANGE past the list's end. A fault of
 * a local access is reported, as rule "memory-key"; a remote one is the peer's, and is not.
 */
enum mr_fault sgl_check(struct model *model, struct accessor who, const struct sge *list,
			unsigned int count);
enum mr_fault sgl_read(struct model *model, struct accessor who, const struct sge *list,
		       unsigned int count, uint64_t offset, void *to, size_t bytes);
enum mr_fault sgl_write(struct model *model, struct accessor who, const struct sge *list,
			unsigned int count, uint64_t offset, const void *from, size_t bytes);
/* Whether the key is of an MR whose addresses are bus addresses, as only the kernel's are. */
bool key_is_physical(const struct model *model, uint32_t key);
uint64_t sgl_bytes(const struct sge *list, unsigned int count);

#endif
