# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The pytest harness for tests that run in a guest. Documentation/lab.md shows its use."""
