#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=sh
# The guest's labctl, and a node's ssh. The lab tells them apart by the name.
exec /usr/bin/python3 -B -I -S -c 'import sys; sys.path.append("/run/lab/checkout")
from manalab.guest.labctl import main; sys.exit(main())' "${0##*/}" "$@"
