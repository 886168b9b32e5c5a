# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Drives the programs of bench/ with each provider, and presents what they measure."""
