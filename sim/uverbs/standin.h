/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A stand-in for Linux's uverbs and mana_ib, over the model, inside the calling process. Link
 * libmanasim-uverbs.so or name it in LD_PRELOAD: libibverbs and the provider run unmodified.
 *
 * There are two adapters on one switch. Adapter n is the verbs device mana_n, with a link-local
 * address as GID 0 and 192.0.2.(n + 1) as GID 1. After Linux 6.12 it is also manae_n, for raw
 * Ethernet.
 *
 * The machine starts at the first verb or call below, and reads these variables:
 *   MANASIM_KERNEL    7.3 (the default), 7.3-ud, 7.2, 6.17 or 6.12
 *   MANASIM_SETTINGS  "name=value" words, separated by spaces, as for standin_set()
 *   MANASIM_TOLERATE  the referee's rules that are expected to be broken, separated by commas
 *   MANASIM_SYSFS     a directory, in which PID/ stands for /sys and has four counters of each port
 *   MANASIM_REPORTS   a file to append violations to, whose reader then judges the program
 * Without that file they are printed as they happen, and a program that exits with any that it
 * neither tolerated nor took with standin_take_violations() ends with STANDIN_EXIT_VIOLATION.
 *
 * Memory is not pinned, so it must stay mapped while the device uses it. Any file that can be
 * mapped passes for a dma-buf. A forked child has a copy of the machine, not a share in it. Every
 * function may be called from any thread.
 */
#ifndef STANDIN_H
#define STANDIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#pragma GCC visibility push(default)

#define STANDIN_ADAPTERS 2
/* Each has two Ethernet ports, counted from 1. RDMA uses the first. */
#define STANDIN_MAC(adapter, port)        \
	{                                 \
		2, 0, 0, 0, adapter, port \
	}
#define STANDIN_EXIT_VIOLATION 70

/* Settings */

/*
 * Sets "kernel", or any setting of the model or of the switch. After "kernel", a feature of
 * kernel.h can be added or taken away, as in a backport: "kernel-uc" is "yes" or "no". Those of the
 * switch (loss, partition and so on) act at once; the others restart the machine, so no device may
 * be open. "1:name" sets only that adapter's model. Returns NULL, or a phrase that says what is
 * wrong.
 */
const char *standin_set(const char *name, const char *value);
/* The value of a setting of the kernel or of adapter 0, valid until the next call; else NULL. */
const char *standin_get(const char *name);
/* Forgets every call of this interface and starts a new machine. No device may be open. */
void standin_reset(void);

/* Locked memory */

#define STANDIN_UNLIMITED UINT64_MAX

/*
 * Sets RLIMIT_MEMLOCK, as it holds for a user who is not root; at first it is unlimited. Each ring
 * and each MR counts with every page that it touches, even one that another has counted. A dma-buf
 * does not count. A command that would pass the limit gives ENOMEM, or EPERM if the limit is 0.
 */
void standin_limit_locked_memory(uint64_t bytes);
/* What counts against the limit now, on both adapters together. */
uint64_t standin_pinned_bytes(void);

/* Time */

/*
 * At first the device runs by itself, on the real clock: it acts on a doorbell before the store
 * returns, and a thread serves its timers. Once held, it notes doorbells and obeys the kernel, but
 * moves no data and sees no time pass, except in the calls that follow.
 */
void standin_hold(bool held);
/* Runs until nothing more can happen without time passing. */
void standin_step(void);
void standin_advance(uint64_t nanoseconds);
/* Advances until no timer is pending. False if some still is after thousands of them. */
bool standin_settle(void);

/* Doorbells */

#define STANDIN_DOORBELL_SQ 0x000
#define STANDIN_DOORBELL_RQ 0x400
#define STANDIN_DOORBELL_PSN 0x408
#define STANDIN_DOORBELL_CQ 0x800

struct standin_doorbell {
	uint32_t offset; /* in the page */
	uint64_t value;
};

/* Starts or stops the log of trapped doorbells, and empties it. */
void standin_log_doorbells(bool on);
/* Moves up to max of the oldest entries out of the log, and returns how many. */
size_t standin_take_doorbells(struct standin_doorbell *doorbells, size_t max);

/*
 * Stores to a doorbell page are trapped, at some microseconds each. Untrapped, the page is plain
 * memory: a store overwrites the last one at its offset, and the device sees nothing until
 * standin_hand_over() rings what is there (RQ, SQ, PSN arm, CQ) and clears it.
 */
void standin_trap_doorbells(struct ibv_context *verbs, bool trapped);
void standin_hand_over(struct ibv_context *verbs);
/* Rings a doorbell as if the provider had. */
void standin_ring(struct ibv_context *verbs, uint32_t offset, uint64_t value);

/* Queues, as the kernel was told of them */

enum standin_queue_kind {
	STANDIN_REQUESTER_SQ, /* also a raw QP's only queue */
	STANDIN_RESPONDER_SQ,
	STANDIN_REQUESTER_RQ,
	STANDIN_RESPONDER_RQ,
	STANDIN_MM_QUEUE,
	STANDIN_QUEUE_KINDS,
};

struct standin_queue {
	uint8_t *buffer; /* NULL if there is no such queue */
	uint32_t size;	 /* in bytes, with any trailer */
	uint32_t id;
};

struct standin_queue standin_qp_queue(struct ibv_qp *verbs, enum standin_queue_kind kind);
struct standin_queue standin_cq_queue(struct ibv_cq *verbs);
/* The CQ ring that a QP's sends, or its receives, complete on. One ibv_cq may have several. */
struct standin_queue standin_qp_cq_queue(struct ibv_qp *verbs, bool send_side);
struct standin_queue standin_wq_queue(struct ibv_wq *verbs);

/* What the device knows of an RC or UC QP, whatever it has told the provider. */
struct standin_progress {
	bool stopped;		 /* by a failure or by a modify to ERR */
	uint32_t finished_sends; /* since RTS, modulo 2^24: acknowledged on RC, sent on UC */
};

struct standin_progress standin_qp_progress(struct ibv_qp *verbs);

/* Faults */

#define STANDIN_CQE_WORDS 15

/*
 * Has the device append a CQE, with any event that an arm asked for. Bits 31..29 of queue_id are
 * added to the right owner bits. If the ibv_cq has several rings and the queue's QP was created on
 * one of them, the CQE goes there; otherwise to the ring of the ibv_cq's own handle.
 */
void standin_inject_cqe(struct ibv_cq *verbs, uint32_t queue_id, bool from_sq,
			const uint32_t payload[STANDIN_CQE_WORDS]);
/* The same for one of a QP's own queues, with no search among the other QPs. */
void standin_inject_qp_cqe(struct ibv_qp *verbs, enum standin_queue_kind kind,
			   const uint32_t payload[STANDIN_CQE_WORDS]);
/* Queues an async event about a QP, and leaves the device's QP as it is. */
void standin_inject_qp_event(struct ibv_qp *verbs, enum ibv_event_type type);
/*
 * Unbinds an adapter by its number. Its contexts get DEVICE_FATAL and lose their objects, doorbells
 * go nowhere, and every command but a destroy fails with EIO. standin_reset() brings it back.
 */
void standin_unbind(unsigned int number);
/* While its netdev is up, which it is not at first, a port refuses raw QPs. */
void standin_set_netdev_up(unsigned int adapter, bool up);

/*
 * Fails the nth kernel command from now (1 is the next, 0 is none) with an errno, before it has any
 * effect. Each ioctl and each mmap of a device is a command.
 */
void standin_fail_command(unsigned int nth, int error);
/* How many commands there have been. */
uint64_t standin_commands(void);

/* Frames */

/* Sends a frame into the switch from a port of its own. */
void standin_send_frame(const void *frame, size_t length);
/* Shows each frame sent into the switch to a function, which may call nothing here. NULL stops. */
void standin_capture(void (*see)(void *opaque, const uint8_t *frame, size_t length), void *opaque);

/* The referee */

/* Returns how many violations there were since the last call, and the first of them as text. */
unsigned int standin_take_violations(char *first, size_t size);
/* Neither prints nor counts violations of these rules, separated by commas; "all" is any. */
void standin_tolerate(const char *rules);
/* Contexts, channels, doorbell pages and verbs objects that the kernel holds now. */
unsigned int standin_objects(void);
/*
 * How many objects the kernel had to destroy because their context was closed first, plus, when no
 * context is open, any that the model still holds.
 */
unsigned int standin_leaks(void);
/* One of the model's counters, by name. An unknown name aborts. */
uint64_t standin_counter(unsigned int adapter, const char *name);

#pragma GCC visibility pop

#endif
