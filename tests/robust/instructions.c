// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "instructions.h"

#include <signal.h>
#include <ucontext.h>

#include "heap.h"
#include "support/fixture.h"

#ifdef __x86_64__

#define TRAP_FLAG 0x100

static volatile sig_atomic_t stepping;
static volatile uint64_t count;

static void on_step(int number, siginfo_t *cause, void *opaque)
{
	greg_t *registers = ((ucontext_t *)opaque)->uc_mcontext.gregs;

	count += is_provider_code(registers[REG_RIP]);
	registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (stepping ? TRAP_FLAG : 0);
}

uint64_t count_provider_instructions(void (*work)(void *), void *argument)
{
	struct sigaction handler = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	assert_int_equal(sigaction(SIGTRAP, &handler, NULL), 0);
	count = 0;
	stepping = true;
	/* Not raise(), which may block signals while the flag is already set. */
	__asm__ volatile("int3" ::: "memory");
	work(argument);
	stepping = false;
	return count;
}

#else

uint64_t count_provider_instructions(void (*work)(void *), void *argument)
{
	skip_if(true, "only x86-64 lets a program step through itself");
	return 0;
}

#endif
