# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The lab: builds the project and runs programs in a guest that has software MANA adapters."""
