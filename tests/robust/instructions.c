// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "instructions.h"

#include <signal.h>
#include <ucontext.h>

#include "heap.h"
#include "support/fixture.h"

static volatile uint64_t count;

static volatile struct {
	uint64_t count;
	void (*call)(void *);
	void *argument;
} halt;

#ifdef __x86_64__

#define TRAP_FLAG 0x100

static volatile sig_atomic_t stepping;

static void on_step(int number, siginfo_t *cause, void *opaque)
{
	greg_t *registers = ((ucontext_t *)opaque)->uc_mcontext.gregs;

	if (stepping && is_provider_code(registers[REG_RIP]) && count++ == halt.count) {
		stepping = false;
		halt.call(halt.argument);
	}
	registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (stepping ? TRAP_FLAG : 0);
}

void require_single_steps(void)
{
}

static void step_through(void (*work)(void *), void *argument)
{
	struct sigaction handler = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	assert_int_equal(sigaction(SIGTRAP, &handler, NULL), 0);
	count = 0;
	stepping = true;
	/* Not raise(), which may block signals while the flag is already set. */
	__asm__ volatile("int3" ::: "memory");
	work(argument);
	stepping = false;
}

#else

void require_single_steps(void)
{
	skip_if(true, "only x86-64 lets a program step through itself");
}

static void step_through(void (*work)(void *), void *argument)
{
	require_single_steps();
}

#endif

uint64_t count_provider_instructions(void (*work)(void *), void *argument)
{
	halt.count = UINT64_MAX;
	step_through(work, argument);
	return count;
}

bool pause_after_instructions(uint64_t instructions, void (*pause)(void *), void (*work)(void *),
			      void *argument)
{
	halt.count = instructions;
	halt.call = pause;
	halt.argument = argument;
	step_through(work, argument);
	return count > instructions;
}
