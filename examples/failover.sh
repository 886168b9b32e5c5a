#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A failover test, with rping standing in for your service and its client:
#   ./lab run --nodes 3 --timeout 600 -- sh examples/failover.sh
set -eu

# The client tries the primary, node 2, and then the backup, node 3. It prints the one that answered.
request() {
	for node in 2 3; do
		if timeout 15 rping -c -V -C 10 -a "192.0.2.$node" >&2; then
			echo "node $node answered"
			return
		fi
	done
}

# Just after a fault has healed, ARP may still fail one request.
expect() {
	request | grep -x "node $1 answered" || request | grep -x "node $1 answered"
}

for node in 2 3; do
	labctl on "$node" -- rping -s -P -a "192.0.2.$node" >&2 &
	labctl on "$node" -- sh -c 'until rdma resource show cm_id | grep -q LISTEN; do sleep 1; done'
done

expect 2
labctl partition 2
expect 3
labctl heal
expect 2
labctl kill 2
expect 3
