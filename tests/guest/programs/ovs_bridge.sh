#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Gives the first adapter to Open vSwitch with DPDK, and moves its addresses to the bridge br0.
set -e
export OVS_RUNDIR=/run/ovs OVS_LOGDIR=/run/ovs OVS_DBDIR=/run/ovs
mkdir /run/ovs
modprobe tun
echo 300 >/proc/sys/vm/nr_hugepages
mac=$(cat /sys/class/net/eth0/address)
ip address flush dev eth0
ip link set eth0 down

ovsdb-tool create
ovsdb-server --remote=punix:/run/ovs/db.sock --pidfile --detach
ovs-vsctl --no-wait init -- set Open_vSwitch . other_config:dpdk-init=true \
	other_config:dpdk-extra="-a 0000:00:03.0" other_config:per-port-memory=true \
	other_config:pmd-cpu-mask=2 other_config:pmd-sleep-max=1000
/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk --pidfile --detach --log-file
# The adapter takes frames for its own MAC address only.
ovs-vsctl add-br br0 -- set bridge br0 datapath_type=netdev other_config:hwaddr="$mac"
# DPDK's driver wants as many receive queues as send queues, and OVS makes one more than its PMDs.
ovs-vsctl add-port br0 p0 -- set Interface p0 type=dpdk options:dpdk-devargs=0000:00:03.0 \
	options:n_rxq=2
ip address add 192.0.2.1/24 dev br0
ip link set br0 up
