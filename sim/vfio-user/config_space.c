// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "config_space.h"

#include "device/bytes.h"
#include "device/model.h"

#define VENDOR_MICROSOFT 0x1414
#define DEVICE_MANA_VF 0x00ba
#define CLASS_ETHERNET 0x0200

#define MSIX_CAPABILITY 0x40
/* In BAR0, where the model has no registers. */
#define MSIX_TABLE 0x2000
#define MSIX_PENDING_BITS 0x3000

void config_space_reset(struct config_space *space)
{
	uint8_t *bytes = space->bytes;
	uint8_t *writable = space->writable_bits;

	memset(space, 0, sizeof(*space));
	put_le16(bytes + PCI_VENDOR_ID, VENDOR_MICROSOFT);
	put_le16(bytes + PCI_DEVICE_ID, DEVICE_MANA_VF);
	put_le16(bytes + PCI_SUBSYSTEM_VENDOR_ID, VENDOR_MICROSOFT);
	put_le16(bytes + PCI_CLASS_DEVICE, CLASS_ETHERNET);
	put_le16(writable + PCI_COMMAND,
		 PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE);

	bytes[PCI_BASE_ADDRESS_0] = PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH;
	put_le64(writable + PCI_BASE_ADDRESS_0, ~(uint64_t)(MODEL_BAR0_BYTES - 1));

	put_le16(bytes + PCI_STATUS, PCI_STATUS_CAP_LIST);
	bytes[PCI_CAPABILITY_LIST] = MSIX_CAPABILITY;
	bytes[MSIX_CAPABILITY + PCI_CAP_LIST_ID] = PCI_CAP_ID_MSIX;
	put_le16(bytes + MSIX_CAPABILITY + PCI_MSIX_FLAGS, MODEL_MSIX_VECTORS - 1);
	put_le32(bytes + MSIX_CAPABILITY + PCI_MSIX_TABLE, MSIX_TABLE);
	put_le32(bytes + MSIX_CAPABILITY + PCI_MSIX_PBA, MSIX_PENDING_BITS);
	put_le16(writable + MSIX_CAPABILITY + PCI_MSIX_FLAGS,
		 PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
}

void config_space_write(struct config_space *space, size_t offset, const uint8_t *data,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint8_t *byte = &space->bytes[offset + i];

		*byte ^= (*byte ^ data[i]) & space->writable_bits[offset + i];
	}
}
