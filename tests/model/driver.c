/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The driver's side of the test driver: commands, rings and doorbells. */
#include "driver.h"

#define PAGES_PER_MESSAGE 500
#define PAGE_TYPE_2_MIB 9
#define MR_VIRTUAL 2

uint32_t execute(struct host *host, uint32_t code, uint16_t version, const void *request,
		 size_t bytes)
{
	const struct model_command command = {
		.code = code,
		.version = version,
		.device = code >> 16,
		.request = request,
		.request_bytes = bytes,
		.response = host->response,
		.response_bytes = sizeof(host->response),
	};

	return model_execute(host->model, &command);
}

struct named created(const struct host *host)
{
	return (struct named){ get_le64(host->response), get_le32(host->response + 8) };
}

uint64_t create_paged_region(struct host *host, uint64_t address, size_t bytes, uint32_t page_type)
{
	uint64_t page = (uint64_t)PAGE << page_type;
	uint32_t pages = howmany(address % page + bytes, page);
	uint64_t handle = 0;

	for (uint32_t done = 0, listed; done < pages; done += listed) {
		uint8_t request[MODEL_MAX_REQUEST_BYTES];
		size_t list = done ? 16 : 24;

		listed = MIN(pages - done, PAGES_PER_MESSAGE);
		if (done)
			PUT_WORDS(request, WIDE(handle), listed, 0);
		else
			PUT_WORDS(request, WIDE(bytes), address % page, page_type, pages, listed);
		for (size_t i = 0; i < listed; i++)
			put_le64(request + list + 8 * i, (address / page + done + i) * page);
		assert_int_equal(execute(host, done ? EXTEND_REGION : CREATE_REGION, 1, request,
					 list + 8 * listed),
				 done + listed < pages ? MODEL_STATUS_MORE_PAGES : MODEL_STATUS_OK);
		if (!done)
			handle = created(host).handle;
	}
	return handle;
}

uint64_t create_region(struct host *host, uint64_t address, size_t bytes)
{
	return create_paged_region(host, address, bytes, bytes > 16 * PAGE ? PAGE_TYPE_2_MIB : 0);
}

struct named create_pd(struct host *host, uint32_t flags)
{
	RUN(host, CREATE_PD, flags, 0);
	return created(host);
}

struct named create_mr(struct host *host, struct named pd, uint64_t address, size_t bytes,
		       uint32_t rights)
{
	uint64_t region = create_region(host, address, bytes);

	RUN(host, CREATE_MR, WIDE(pd.handle), MR_VIRTUAL, 0, WIDE(region), WIDE(address), rights);
	return created(host);
}

struct ring allocate_ring(struct host *host, uint32_t bytes)
{
	return (struct ring){ .address = allocate(host, bytes), .bytes = bytes };
}

void post(struct host *host, struct ring *wq, const struct request *request)
{
	uint32_t oob_bytes = MAX(request->oob_bytes, 8);
	uint8_t wqe[1024] = { 0 };
	size_t bytes = roundup(8 + oob_bytes, 16);

	put_le32(wqe, request->header[0]);
	put_le32(wqe + 4, request->header[1] | request->sge_count | MIN(oob_bytes / 4, 7) << 8);
	memcpy(wqe + 8, request->oob, oob_bytes);
	for (unsigned int i = 0; i < request->sge_count; i++, bytes += 16) {
		const struct buffer *sge = &request->sges[i];

		PUT_WORDS(wqe + bytes, WIDE(sge->address), sge->key, sge->bytes);
	}
	for (size_t i = 0; i < bytes; i += 32, wq->position += 32)
		memcpy(at(host, wq->address + wq->position % wq->bytes), wqe + i, 32);
}

void ring_doorbell(struct host *host, enum doorbell_place place, uint32_t low, uint32_t high)
{
	model_bar_write(host->model, MODEL_DOORBELL_BASE + host->doorbell_page * PAGE + place,
			(uint64_t)high << 32 | low, 8);
	settle(host);
}

static const uint8_t *poll_ring(struct host *host, struct ring *ring, uint32_t entry_bytes)
{
	uint32_t entries = ring->bytes / entry_bytes;
	uint32_t laps = ring->position / entries;
	const uint8_t *entry = at(host, ring->address + ring->position % entries * entry_bytes);
	uint32_t owner = get_le32(entry + entry_bytes - 4) >> 29;

	if (owner == laps % 8)
		return NULL;
	assert_int_equal(owner, (laps + 1) % 8);
	ring->position++;
	return entry;
}

const uint8_t *poll_cq(struct host *host, struct ring *cq)
{
	return poll_ring(host, cq, 64);
}

const uint8_t *poll_eq(struct host *host, struct ring *eq)
{
	return poll_ring(host, eq, 16);
}
