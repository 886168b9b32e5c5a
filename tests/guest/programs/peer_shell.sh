#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Stands in for ssh, so that mpirun takes the namespace "peer" for a second machine:
# peer_shell.sh HOST COMMAND... As with ssh, the command's words are a line for the shell.
host=$1
shift
# shellcheck disable=SC2016
exec ip netns exec "$host" unshare --uts sh -c 'hostname "$1" && eval "$2"' sh "$host" "$*"
