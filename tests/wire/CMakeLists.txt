# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
mana_add_test(wire_test SOURCES wire_test.c LIBRARIES wire)
