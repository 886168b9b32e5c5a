// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "store.h"

#include <stddef.h>
#include <string.h>

#if defined(__x86_64__)

#define REX_W_MASK 0xf8
#define REX_W 0x48
#define REX_R 0x04
#define MOV_FROM_REGISTER 0x89
#define MOV_FROM_CONSTANT 0xc7

/* The ModRM byte, with the SIB byte and the displacement that it calls for. */
static size_t address_length(const uint8_t *modrm)
{
	unsigned int mode = modrm[0] >> 6;
	bool has_sib = (modrm[0] & 7) == 4;
	unsigned int base = modrm[has_sib] & 7;
	size_t length = 1 + has_sib;

	if (mode == 1)
		return length + 1;
	if (mode == 2 || base == 5)
		return length + 4;
	return length;
}

bool skip_store(ucontext_t *thread, uint64_t *value)
{
	static const int by_number[] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
					 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
					 REG_R12, REG_R13, REG_R14, REG_R15 };
	greg_t *registers = thread->uc_mcontext.gregs;
	const uint8_t *code = (const uint8_t *)registers[REG_RIP];
	size_t length;
	int32_t constant;

	if ((code[0] & REX_W_MASK) != REX_W)
		return false;
	length = 2 + address_length(code + 2);

	switch (code[1]) {
	case MOV_FROM_REGISTER:
		*value = registers[by_number[(code[2] >> 3 & 7) | (code[0] & REX_R ? 8 : 0)]];
		break;
	case MOV_FROM_CONSTANT:
		memcpy(&constant, code + length, sizeof(constant));
		*value = (int64_t)constant;
		length += sizeof(constant);
		break;
	default:
		return false;
	}
	registers[REG_RIP] += (greg_t)length;
	return true;
}

#elif defined(__aarch64__)

#define ZERO_OR_SP 31

static bool leaves_base(uint32_t code)
{
	return (code & 0xffc00000) == 0xf9000000 || /* STR, scaled offset */
	       (code & 0xffe00c00) == 0xf8000000 || /* STUR */
	       (code & 0xffe00c00) == 0xf8200800 || /* STR, register offset */
	       (code & 0xfffffc00) == 0xc89ffc00;   /* STLR */
}

/* STR, pre-indexed or post-indexed */
static bool moves_base(uint32_t code)
{
	return (code & 0xffe00400) == 0xf8000400;
}

bool skip_store(ucontext_t *thread, uint64_t *value)
{
	mcontext_t *cpu = &thread->uc_mcontext;
	uint32_t code = *(const uint32_t *)cpu->pc;
	unsigned int source = code & 31;
	unsigned int base = code >> 5 & 31;

	if (!leaves_base(code) && !(moves_base(code) && base != ZERO_OR_SP))
		return false;

	*value = source == ZERO_OR_SP ? 0 : cpu->regs[source];
	if (moves_base(code))
		cpu->regs[base] += (int32_t)(code << 11) >> 23;
	cpu->pc += sizeof(code);
	return true;
}

#else
#error "Doorbell stores are decoded on x86-64 and arm64 only"
#endif
