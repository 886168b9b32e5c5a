# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# What ./lab demo runs in the guest.
set -euo pipefail
here=$(dirname "$0")

heading() {
	printf '\n== %s\n' "$1"
}

show() {
	printf '$ %s\n' "$*"
	"$@"
}

# serve COMMAND...: starts a server on the second adapter, and waits for its TCP port.
serve() {
	printf '$ ip netns exec peer %s &\n' "$*"
	ip netns exec peer "$@" >/tmp/server.log &
	server=$!
	until grep -q ':4853 0*:0000 0A' "/proc/$server"/net/tcp{,6}; do
		kill -0 "$server"
		sleep 0.2
	done
}

heading "The adapter, on Linux $(uname -r)"
show ibv_devinfo -d mana_0
library=$(LD_DEBUG=files ibv_devices 2>&1 | sed -n 's/.*calling init: \(.*libmana.*\)/\1/p')
echo "Answered by $library -> $(basename "$(realpath "$library")")"

heading "DPDK on the first adapter forwards frames back to the second"
mac=$(cat /sys/class/net/eth0/address)
show ip link set eth0 down
# testpmd forwards until its input ends, which it does when the sender has all its frames back.
PYTHONPATH=$here/../.. ip netns exec peer \
	python3 -B -m manalab.guest.demo_frames eth1 "$mac" /tmp/frames.log |
	show dpdk-testpmd -l 0-1 --no-huge -m 128 -a 0000:00:03.0 -- \
		--forward-mode=macswap --rxq=2 --txq=2 --rxd=256 --txd=256 --total-num-mbufs=4096
cat /tmp/frames.log
/bin/busybox sh "$here/setup.sh" netdev 0 up 1

heading "RDMA between the adapters: SEND, with checked data"
serve ibv_rc_pingpong -d mana_1 -g 1 -c
show ibv_rc_pingpong -d mana_0 -g 1 -c 192.0.2.2
wait "$server"

heading "RDMA between the adapters: WRITE"
serve ib_write_bw -d mana_1 -x 1 -n 500 -F
show ib_write_bw -d mana_0 -x 1 -n 500 -F 192.0.2.2
wait "$server"

heading "Done. These adapters are software: the rates say nothing about a real MANA."
