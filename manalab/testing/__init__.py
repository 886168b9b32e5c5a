# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What `./lab test` runs, and how it counts."""
