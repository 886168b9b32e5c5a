# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=sh
# Configures the guest, under BusyBox: setup.sh FUNCTION [ARGUMENT...].
set -e
: "${RNIC:=yes}"

ip=/usr/bin/ip
libraries=/usr/lib/x86_64-linux-gnu

# share TAG DIRECTORY [TAG DIRECTORY]...
share() {
	while [ $# -gt 0 ]; do
		mkdir -p "$2"
		mount -t virtiofs "$1" "$2"
		shift 2
	done
}

# replace_module TAG NAME, before it is loaded. The tree keeps its own, under the writable layer.
replace_module() {
	share "$1" /run/lab/module
	cp "/run/lab/module/$2.ko" "$(/usr/sbin/modinfo --filename "$2")"
}

# libibverbs tries its own folder of providers before the library path. With the stock provider out
# of that folder, LD_LIBRARY_PATH alone chooses, and a program that drops it gets none by mistake.
select_by_library_path() {
	mkdir /run/lab/stock
	for link in "$libraries"/libibverbs/libmana-rdmav*.so; do
		ln -s "$libraries/libmana.so.1" "/run/lab/stock/${link##*/}"
		rm "$link"
	done
	# No other vendor's device can be here, and loading their providers slows every program.
	find /etc/libibverbs.d -name '*.driver' ! -name mana.driver ! -name rxe.driver -exec rm {} +
}

# wait_for DESCRIPTION TEXT FILE
wait_for() {
	tries=600
	until { read -r value <"$3" && [ "$value" = "$2" ]; } 2>/dev/null; do
		tries=$((tries - 1))
		if [ $tries = 0 ]; then
			echo "$1 did not come within a minute" >&2
			exit 1
		fi
		sleep 0.1
	done
}

# wait_for_port DEVICE HOST, in the device's namespace, where alone its GIDs can be read
wait_for_port() {
	[ "$RNIC" = yes ] || [ "$1" = rxe_0 ] || return 0
	port=/sys/class/infiniband/$1/ports/1
	wait_for "$1's ACTIVE state" "4: ACTIVE" "$port/state"
	wait_for "$1's IPv4 GID" "0000:0000:0000:0000:0000:ffff:c000:020$2" "$port/gids/1"
}

# configure NETDEV DEVICE HOST. The address comes before the link, so that it is GID 1.
configure() {
	# Without these, ARP is answered on the wrong link, and IPv6 chatters into captures.
	echo 1 >"/proc/sys/net/ipv4/conf/$1/arp_ignore"
	echo 0 >"/proc/sys/net/ipv6/conf/$1/accept_dad"
	echo 0 >"/proc/sys/net/ipv6/conf/$1/router_solicitations"
	$ip -batch - <<-END
		link set lo up
		address add 192.0.2.$3/24 dev $1 metric $3
		link set $1 up
	END
	wait_for_port "$2" "$3"
}

# Keeps eth1 as the second adapter's first port. Port P of adapter A, from P = 2 on, is ethApP.
name_further_ports() {
	set -- /sys/class/net/eth*
	ports=$(($# / 2))
	for number in $(seq 1 $(($# - 1))); do
		name=eth$((number / ports))p$((number % ports + 1))
		$ip link set "eth$number" name "${name%p1}"
	done
}

# name_hosts OWN_NAME NAME..., where the Nth of those is 192.0.2.N
name_hosts() {
	hostname "$1"
	shift
	printf '127.0.0.1 localhost\n::1 localhost\n' >/etc/hosts
	host=0
	for name; do
		host=$((host + 1))
		echo "192.0.2.$host $name" >>/etc/hosts
	done
	: >/etc/resolv.conf
}

# load_drivers LAST_ADAPTER
load_drivers() {
	modprobe -a mana mana_ib ib_uverbs rdma_ucm
	if [ ! -e "/sys/class/net/eth$1" ] ||
		{ [ "$RNIC" = yes ] && [ ! -e "/sys/class/infiniband/mana_$1" ]; }; then
		echo "the kernel's drivers did not take every adapter:" >&2
		dmesg | grep '] mana' | tail -n 10 >&2
		exit 1
	fi
}

# node NUMBER COUNT
node() {
	# shellcheck disable=SC2046
	name_hosts "node$1" $(seq "$2" | sed s/^/node/)
	ln -s labctl /usr/local/bin/ssh
	load_drivers 0
	configure eth0 mana_0 "$1"
}

adapters() {
	name_hosts lab lab peer
	load_drivers 1
	[ ! -e /sys/class/net/eth2 ] || name_further_ports
	configure eth0 mana_0 1 &
	$ip netns add peer
	$ip link set eth1 netns peer
	$ip netns exec peer /bin/busybox sh "$0" configure eth1 mana_1 2
	wait $!
}

# await_link ADAPTER. A port cannot become ACTIVE while its netdev is down, as it is for DPDK.
await_link() {
	if [ "$1" = 1 ] && [ ! -e /sys/class/net/eth1 ]; then
		exec $ip netns exec peer /bin/busybox sh "$0" await_link "$@"
	fi
	if [ "$RNIC" = yes ] && [ -n "$($ip link show "eth$1" up)" ]; then
		wait_for "mana_$1's ACTIVE state" "4: ACTIVE" "/sys/class/infiniband/mana_$1/ports/1/state"
	fi
}

# netdev ADAPTER up|down HOST
netdev() {
	if [ "$1" = 1 ] && [ ! -e /sys/class/net/eth1 ]; then
		exec $ip netns exec peer /bin/busybox sh "$0" netdev "$@"
	fi
	$ip link set "eth$1" "$2"
	if [ "$2" = up ]; then
		wait_for_port "mana_$1" "$3"
	fi
}

# rxe works in the first namespace only, so its peer is mana_1. The rule keeps its traffic off eth0.
add_rxe() {
	modprobe -a virtio_net rdma_rxe
	if [ ! -e /sys/class/net/nic0 ]; then
		for netdev in /sys/bus/virtio/drivers/virtio_net/*/net/*; do
			$ip link set "${netdev##*/}" name nic0
		done
	fi
	/usr/bin/rdma link add rxe_0 type rxe netdev nic0
	configure nic0 rxe_0 3
	$ip route add 192.0.2.0/24 dev nic0 table 3
	$ip rule add from 192.0.2.3 table 3
}

remove_rxe() {
	/usr/bin/rdma link delete rxe_0
	$ip -batch - <<-END
		rule delete from 192.0.2.3 table 3
		link set nic0 down
		address flush dev nic0
	END
}

"$@"
