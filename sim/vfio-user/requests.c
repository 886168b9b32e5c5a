// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "requests.h"

#include <errno.h>
#include <json.h>
#include <linux/vfio.h>
#include <sys/mman.h>

#include "device/bytes.h"

enum command {
	COMMAND_VERSION = 1,
	COMMAND_DMA_MAP = 2,
	COMMAND_DMA_UNMAP = 3,
	COMMAND_DEVICE_INFO = 4,
	COMMAND_REGION_INFO = 5,
	COMMAND_IRQ_INFO = 7,
	COMMAND_SET_IRQS = 8,
	COMMAND_REGION_READ = 9,
	COMMAND_REGION_WRITE = 10,
	COMMAND_RESET = 13,
	COMMAND_WRITE_MULTIPLE = 15,
};

#define VERSION_BYTES 4
/* A region access is a u64 offset, a u32 region and a u32 count. Any data follows. */
#define ACCESS_BYTES 16
#define BATCHED_DATA_BYTES 8

struct access {
	uint64_t offset;
	uint32_t region;
	uint32_t count;
};

static void append_u32(struct reply *reply, uint32_t value)
{
	put_le32(reply->body + reply->bytes, value);
	reply->bytes += sizeof(value);
}

static void append_u64(struct reply *reply, uint64_t value)
{
	put_le64(reply->body + reply->bytes, value);
	reply->bytes += sizeof(value);
}

static void append_bytes(struct reply *reply, const void *data, size_t bytes)
{
	memcpy(reply->body + reply->bytes, data, bytes);
	reply->bytes += bytes;
}

/* We send no descriptors and no commands, so none of the client's limits binds us. */
static bool is_capability_list(const char *text, size_t bytes)
{
	if (!bytes)
		return true;
	if (text[bytes - 1])
		return false;

	struct json_object *parsed = json_tokener_parse(text);
	bool valid = json_object_is_type(parsed, json_type_object);

	json_object_put(parsed);
	return valid;
}

static int negotiate(struct pci_function *function, const struct request *request,
		     struct reply *reply)
{
	if (get_le16(request->body) != 0)
		return ENOTSUP;
	if (!is_capability_list((const char *)request->body + VERSION_BYTES,
				request->bytes - VERSION_BYTES))
		return EINVAL;

	struct json_object *root = json_object_new_object();
	struct json_object *ours = json_object_new_object();

	json_object_object_add(root, "capabilities", ours);
	json_object_object_add(ours, "max_msg_fds", json_object_new_int(CONNECTION_MAX_FDS));
	json_object_object_add(ours, "max_data_xfer_size",
			       json_object_new_int(VFIO_USER_MAX_DATA_BYTES));
	json_object_object_add(ours, "max_dma_maps", json_object_new_int(DMA_MAX_RANGES));
	json_object_object_add(ours, "pgsizes", json_object_new_int(4096));
	/* Lets QEMU batch a backlog of doorbells, for which it has no back-pressure. */
	json_object_object_add(ours, "write_multiple", json_object_new_boolean(true));

	const char *text = json_object_to_json_string_ext(root, JSON_C_TO_STRING_PLAIN);

	append_u32(reply, 0); /* version 0.0 */
	append_bytes(reply, text, strlen(text) + 1);
	json_object_put(root);
	function->client = CLIENT_NEGOTIATED;
	return 0;
}

static int map_memory(struct pci_function *function, const struct request *request,
		      struct reply *reply)
{
	uint32_t flags = get_le32(request->body + 4);
	struct dma_range range = {
		.address = get_le64(request->body + 16),
		.bytes = get_le64(request->body + 24),
		.protection = (flags & VFIO_DMA_MAP_FLAG_READ ? PROT_READ : 0) |
			      (flags & VFIO_DMA_MAP_FLAG_WRITE ? PROT_WRITE : 0),
	};

	if (request->fds->count > 1)
		return EINVAL;
	return dma_map(&function->dma, range, request->fds->count ? request->fds->fd[0] : -1,
		       get_le64(request->body + 8));
}

static int unmap_memory(struct pci_function *function, const struct request *request,
			struct reply *reply)
{
	uint32_t flags = get_le32(request->body + 4);

	append_bytes(reply, request->body, 24);
	if (flags == VFIO_DMA_UNMAP_FLAG_ALL) {
		dma_unmap_all(&function->dma);
		return 0;
	}
	if (flags)
		return ENOTSUP;
	return dma_unmap(&function->dma, get_le64(request->body + 8), get_le64(request->body + 16));
}

static int describe_device(struct pci_function *function, const struct request *request,
			   struct reply *reply)
{
	append_u32(reply, 16);
	append_u32(reply, VFIO_DEVICE_FLAGS_RESET | VFIO_DEVICE_FLAGS_PCI);
	append_u32(reply, VFIO_PCI_NUM_REGIONS);
	append_u32(reply, VFIO_PCI_NUM_IRQS);
	return 0;
}

static uint64_t region_bytes(uint32_t region)
{
	if (region == VFIO_PCI_BAR0_REGION_INDEX)
		return MODEL_BAR0_BYTES;
	return region == VFIO_PCI_CONFIG_REGION_INDEX ? PCI_CFG_SPACE_SIZE : 0;
}

static int describe_region(struct pci_function *function, const struct request *request,
			   struct reply *reply)
{
	uint32_t region = get_le32(request->body + 8);
	uint64_t bytes = region_bytes(region);

	append_u32(reply, 32);
	append_u32(reply, bytes ? VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE : 0);
	append_u32(reply, region);
	append_u32(reply, 0); /* no capabilities */
	append_u64(reply, bytes);
	append_u64(reply, 0); /* no file to map */
	return region < VFIO_PCI_NUM_REGIONS ? 0 : EINVAL;
}

/* The error interrupt is never raised, but QEMU warns about a device that lacks it. */
static uint32_t vector_count(uint32_t kind)
{
	return kind == VFIO_PCI_MSIX_IRQ_INDEX ? MODEL_MSIX_VECTORS
					       : kind == VFIO_PCI_ERR_IRQ_INDEX;
}

static int describe_interrupts(struct pci_function *function, const struct request *request,
			       struct reply *reply)
{
	uint32_t kind = get_le32(request->body + 8);

	append_u32(reply, 16);
	append_u32(reply, vector_count(kind) ? VFIO_IRQ_INFO_EVENTFD : 0);
	append_u32(reply, kind);
	append_u32(reply, vector_count(kind));
	return kind < VFIO_PCI_NUM_IRQS ? 0 : EINVAL;
}

static int set_interrupts(struct pci_function *function, const struct request *request,
			  struct reply *reply)
{
	uint32_t flags = get_le32(request->body + 4);
	uint32_t kind = get_le32(request->body + 8);
	uint32_t start = get_le32(request->body + 12);
	uint32_t count = get_le32(request->body + 16);
	bool clears_all = flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE) && !count;
	struct passed_fds *fds = request->fds;

	if (!clears_all && flags != (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD))
		return ENOTSUP;
	if (kind >= VFIO_PCI_NUM_IRQS || (uint64_t)start + count > vector_count(kind) ||
	    (fds->count && fds->count != count))
		return EINVAL;
	if (kind != VFIO_PCI_MSIX_IRQ_INDEX)
		return 0;
	if (clears_all)
		interrupts_clear(&function->interrupts);
	for (uint32_t i = 0; i < count; i++) {
		interrupts_assign(&function->interrupts, start + i, fds->count ? fds->fd[i] : -1);
		fds->fd[i] = -1;
	}
	return 0;
}

static bool parse_access(const uint8_t *from, struct access *access)
{
	*access = (struct access){ get_le64(from), get_le32(from + 8), get_le32(from + 12) };

	uint64_t bytes = region_bytes(access->region);

	if (access->offset >= bytes || access->count > bytes - access->offset)
		return false;
	return access->region == VFIO_PCI_CONFIG_REGION_INDEX ||
	       (is_power_of_two(access->count) && access->count <= sizeof(uint64_t));
}

static int read_region(struct pci_function *function, const struct request *request,
		       struct reply *reply)
{
	uint8_t value[sizeof(uint64_t)];
	struct access access;

	if (!parse_access(request->body, &access))
		return EINVAL;
	append_bytes(reply, request->body, ACCESS_BYTES);
	if (access.region == VFIO_PCI_CONFIG_REGION_INDEX) {
		append_bytes(reply, function->config.bytes + access.offset, access.count);
		return 0;
	}
	put_le64(value, model_bar_read(function->model, access.offset, access.count));
	append_bytes(reply, value, access.count);
	return 0;
}

static int apply_write(struct pci_function *function, const uint8_t *from, size_t data_bytes)
{
	uint8_t value[sizeof(uint64_t)] = { 0 };
	struct access access;

	if (!parse_access(from, &access) || access.count > data_bytes)
		return EINVAL;
	if (access.region == VFIO_PCI_CONFIG_REGION_INDEX) {
		config_space_write(&function->config, access.offset, from + ACCESS_BYTES,
				   access.count);
		return 0;
	}
	memcpy(value, from + ACCESS_BYTES, access.count);
	model_bar_write(function->model, access.offset, get_le64(value), access.count);
	return 0;
}

static int write_region(struct pci_function *function, const struct request *request,
			struct reply *reply)
{
	append_bytes(reply, request->body, ACCESS_BYTES);
	return apply_write(function, request->body, request->bytes - ACCESS_BYTES);
}

static int write_multiple(struct pci_function *function, const struct request *request,
			  struct reply *reply)
{
	const size_t stride = ACCESS_BYTES + BATCHED_DATA_BYTES;
	uint64_t count = get_le64(request->body);
	const uint8_t *writes = request->body + sizeof(count);
	int first_error = 0;

	if (count > (request->bytes - sizeof(count)) / stride)
		return EINVAL;
	/* Unrelated stores share a batch by chance, so a bad one must not take the rest with it. */
	for (uint64_t i = 0; i < count; i++) {
		int err = apply_write(function, writes + i * stride, BATCHED_DATA_BYTES);

		if (!first_error)
			first_error = err;
	}
	append_u64(reply, count);
	return first_error;
}

static int reset(struct pci_function *function, const struct request *request, struct reply *reply)
{
	pci_function_reset(function);
	return 0;
}

static const struct {
	size_t min_bytes;
	int (*run)(struct pci_function *function, const struct request *request,
		   struct reply *reply);
} handlers[] = {
	[COMMAND_VERSION] = { VERSION_BYTES, negotiate },
	[COMMAND_DMA_MAP] = { 32, map_memory },
	[COMMAND_DMA_UNMAP] = { 24, unmap_memory },
	[COMMAND_DEVICE_INFO] = { 16, describe_device },
	[COMMAND_REGION_INFO] = { 32, describe_region },
	[COMMAND_IRQ_INFO] = { 16, describe_interrupts },
	[COMMAND_SET_IRQS] = { 20, set_interrupts },
	[COMMAND_REGION_READ] = { ACCESS_BYTES, read_region },
	[COMMAND_REGION_WRITE] = { ACCESS_BYTES, write_region },
	[COMMAND_RESET] = { 0, reset },
	[COMMAND_WRITE_MULTIPLE] = { 8, write_multiple },
};

int request_execute(struct pci_function *function, const struct request *request,
		    struct reply *reply)
{
	uint16_t command = request->command;

	if (command >= COUNT_OF(handlers) || !handlers[command].run)
		return ENOTSUP;
	/* The version comes first, and once. */
	if ((command == COMMAND_VERSION) == (function->client == CLIENT_NEGOTIATED))
		return EPROTO;
	if (request->bytes < handlers[command].min_bytes)
		return EINVAL;
	return handlers[command].run(function, request, reply);
}
