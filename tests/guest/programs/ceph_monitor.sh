# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=sh
# Runs a new Ceph monitor on this node. CEPH_CONF names the ceph.conf that is beside this script.
set -e
store=$(mktemp -d)
ceph-mon --id "$(hostname)" --mon-data "$store" --mkfs --public-addr "v2:$(hostname -i):3300"
exec ceph-mon --id "$(hostname)" --mon-data "$store" --foreground
