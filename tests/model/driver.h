/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A small host and driver for the model, written from Linux's layouts and not from the model's.
 * A helper fails the test if the adapter refuses it.
 */
#ifndef TESTS_MODEL_DRIVER_H
#define TESTS_MODEL_DRIVER_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "device/bytes.h"
#include "device/model.h"

#define PAGE 4096u
#define MEMORY_BASE 0x100000000ull /* bus addresses start here */
#define MEMORY_BYTES (64u << 20)
#define KEPT 256 /* of each kind of record, the first this many are kept */

/* MR rights. */
#define LOCAL_READ 1u
#define LOCAL_WRITE 2u
#define REMOTE_READ 4u
#define REMOTE_WRITE 8u

struct frame {
	unsigned int port;
	size_t bytes;
	uint8_t data[MODEL_MAX_FRAME_BYTES];
};

struct host {
	struct model *model;
	uint8_t mac[2][MODEL_MAC_BYTES];
	uint8_t *memory;
	size_t memory_used;
	uint64_t now_ns;
	uint32_t doorbell_page; /* where ring_*() write; 0 is the kernel's */
	uint32_t eq_id;		/* fills `events` */
	uint8_t response[MODEL_MAX_RESPONSE_BYTES];

	unsigned int interrupts[MODEL_MSIX_VECTORS];
	struct model_event events[KEPT];
	size_t event_count;
	struct frame *sent;
	size_t sent_count;
	char reports[KEPT][400]; /* "rule: text" */
	size_t report_count;
};

/* An adapter with two ports. `settings` is as for model_settings_parse(). */
struct host *host_create(const char *settings);
/* Fails the test if a report was not expected. */
void host_destroy(struct host *host);
/* For cmocka: the state is a host, with the settings that the initial state names. */
int host_setup(void **state);
int host_teardown(void **state);
#define HOST_TEST_WITH(test, settings) \
	cmocka_unit_test_prestate_setup_teardown(test, host_setup, host_teardown, settings)
#define HOST_TEST(test) HOST_TEST_WITH(test, "")

/* Runs the adapter until it has nothing due. */
void settle(struct host *host);
/* Takes the oldest report, which must be of this rule and contain these words. */
void expect_report(struct host *host, const char *rule, const char *words);
uint64_t counter(const struct host *host, const char *name);

/* Zeroed, page-aligned memory, by its bus address. */
uint64_t allocate(struct host *host, size_t bytes);
uint8_t *at(const struct host *host, uint64_t address);

/* A command's body as 32-bit words; WIDE() is two of them. */
#define WIDE(value) (uint32_t)(value), (uint32_t)((uint64_t)(value) >> 32)
#define WORDS(...) (const uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ })
#define PUT_WORDS(to, ...) (memcpy)(to, WORDS(__VA_ARGS__))
/* Returns the status, and leaves the response's body in the host. */
#define TRY(host, code, ...) execute(host, code, 1, WORDS(__VA_ARGS__))
#define RUN(host, code, ...) assert_int_equal(TRY(host, code, __VA_ARGS__), MODEL_STATUS_OK)
#define EXPECT_REFUSAL(host, words, code, ...)                                        \
	do {                                                                          \
		assert_int_equal(TRY(host, code, __VA_ARGS__), MODEL_STATUS_INVALID); \
		expect_report(host, "bad-command", words);                            \
	} while (0)
uint32_t execute(struct host *host, uint32_t code, uint16_t version, const void *request,
		 size_t bytes);

enum command_code {
	REGISTER_DEVICE = 0x04,
	DEREGISTER_DEVICE = 0x05,
	TEST_EQ = 0x0a,
	CREATE_EQ = 0x0c,
	DISABLE_EQ = 0x0d,
	ALLOCATE_PAGE = 0x16,
	FREE_PAGE = 0x18,
	CREATE_REGION = 0x19,
	EXTEND_REGION = 0x1a,
	DESTROY_REGION = 0x1b,
	CREATE_PD = 0x1d,
	DESTROY_PD = 0x1e,
	CREATE_MR = 0x1f,
	DESTROY_MR = 0x20,
	ALLOCATE_DEVICE_MEMORY = 0x60,
	FREE_DEVICE_MEMORY = 0x61,
	QUERY_STATISTICS = 0x20002,
	CONFIGURE_TX = 0x20003,
	CREATE_ETHERNET_QUEUE = 0x20004,
	DESTROY_ETHERNET_QUEUE = 0x20005,
	FENCE_RQ = 0x20006,
	CONFIGURE_RX = 0x20007,
	QUERY_VPORT = 0x20008,
};

/* A PD and its number, or an MR and its key. */
struct named {
	uint64_t handle;
	uint32_t id;
};

/* From the last response. */
struct named created(const struct host *host);
/* Of contiguous pages of 4 KiB << page_type. */
uint64_t create_paged_region(struct host *host, uint64_t address, size_t bytes, uint32_t page_type);
/* A large one has large pages, so that its page list does not fill a fuzzer's seed. */
uint64_t create_region(struct host *host, uint64_t address, size_t bytes);
struct named create_pd(struct host *host, uint32_t flags);
/* Its virtual addresses equal its bus addresses. */
struct named create_mr(struct host *host, struct named pd, uint64_t address, size_t bytes,
		       uint32_t rights);

/* A work queue, a CQ or an EQ. */
struct ring {
	uint64_t address;
	uint32_t bytes;
	uint32_t id;
	uint32_t position; /* bytes posted, or entries taken */
};

struct buffer {
	uint64_t address;
	uint32_t key;
	uint32_t bytes;
};

struct request {
	uint32_t header[2]; /* the SGE count and the OOB's size code are added */
	uint32_t oob[8];
	uint32_t oob_bytes; /* 8, which 0 also means, 24 or 32 */
	struct buffer sges[31];
	unsigned int sge_count;
};

enum doorbell_place {
	SQ_DOORBELL = 0x000,
	RQ_DOORBELL = 0x400,
	PSN_DOORBELL = 0x408,
	CQ_DOORBELL = 0x800,
	EQ_DOORBELL = 0xff8,
};

#define ARM (1u << 31)

struct ring allocate_ring(struct host *host, uint32_t bytes);
void post(struct host *host, struct ring *wq, const struct request *request);
/* `low` is the queue's id and any count. Also settles. */
void ring_doorbell(struct host *host, enum doorbell_place place, uint32_t low, uint32_t high);
/* The next entry, or NULL. */
const uint8_t *poll_cq(struct host *host, struct ring *cq);
const uint8_t *poll_eq(struct host *host, struct ring *eq);

#endif
