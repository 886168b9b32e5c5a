// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "machine.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"
#include "doorbell.h"
#include "lock.h"
#include "referee.h"
#include "settings.h"
#include "sysfs.h"

struct machine machine;

void machine_die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fputs("manasim-uverbs: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	abort();
}

static void resume_in_child(void)
{
	clock_forget_thread();
	sysfs_forget();
	lock_drop();
}

static uint64_t wire_now(void *unused)
{
	return machine.now;
}

static void wire_capture(void *unused, const uint8_t *frame, size_t length)
{
	if (machine.capture)
		machine.capture(machine.capture_opaque, frame, length);
}

static void discard_frame(void *unused, const uint8_t *frame, size_t length)
{
}

static void stop_adapters(void)
{
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		adapter_stop(&machine.adapters[i]);
}

static void start_adapters(void)
{
	machine.boots++;
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		adapter_start(&machine.adapters[i], i);
}

static void boot(void)
{
	static const struct wire_hooks hooks = { .now = wire_now, .capture = wire_capture };

	machine = (struct machine){ .kernel = *default_kernel,
				    .boots = machine.boots,
				    .pinning_limit = STANDIN_UNLIMITED,
				    .wire = wire_create(&hooks) };
	if (!machine.wire)
		machine_die("out of memory");
	clock_restart();
	referee_start();
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		model_settings_init(&machine.settings[i]);
	apply_environment();
	start_adapters();
	sysfs_update();
	machine.spare_port = wire_attach(machine.wire, discard_frame, NULL);
}

void machine_enter(void)
{
	int error = errno;

	lock_take();
	if (!machine.boots) {
		pthread_atfork(lock_take, lock_drop, resume_in_child);
		boot();
	}
	errno = error;
}

void machine_leave(void)
{
	int error = errno;

	clock_tick();
	lock_drop();
	errno = error;
}

int machine_admit_command(void)
{
	return ++machine.commands == machine.failing_command ? machine.failing_error : 0;
}

const char *standin_set(const char *name, const char *value)
{
	bool restarts = !is_wire_setting(name);
	const char *problem;

	machine_enter();
	problem = restarts && machine.objects ? "a device is open" : apply_setting(name, value);
	if (restarts && !problem) {
		stop_adapters();
		start_adapters();
	}
	machine_leave();
	return problem;
}

void standin_reset(void)
{
	machine_enter();
	if (machine.objects)
		machine_die("standin_reset() was called while a device was open");
	stop_adapters();
	wire_destroy(machine.wire);
	doorbell_restart_log(false);
	boot();
	machine_leave();
}
