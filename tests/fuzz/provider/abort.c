// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

/* Outside a test, cmocka would end the program on a failed check without saying which. */
__attribute__((constructor)) static void abort_on_a_failed_check(void)
{
	setenv("CMOCKA_TEST_ABORT", "1", 1);
}
