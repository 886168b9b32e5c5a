# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What runs inside the guest. An emulated CPU is slow to import, so these modules import little."""
