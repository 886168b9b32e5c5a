# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=sh
# The guest's first script, run by BusyBox with the checkout on /mnt. It lays a writable layer, which
# lives in memory, over the read-only Debian tree, and hands over to the agent.
set -e
mount -t proc proc /proc
modprobe -a overlay virtio_console
mount -t tmpfs layer /tmp
mkdir /tmp/upper /tmp/work /tmp/root
mount -t overlay -o lowerdir=/,upperdir=/tmp/upper,workdir=/tmp/work root /tmp/root
cd /tmp/root
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t devtmpfs devtmpfs dev
mount -t tmpfs -o mode=755 run run
mkdir -p dev/pts dev/shm dev/hugepages run/lab/checkout run/lab/old-root
mount -t devpts devpts dev/pts
mount -t tmpfs shm dev/shm
mount -t hugetlbfs hugetlbfs dev/hugepages
mount --move /mnt run/lab/checkout
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
ln -s /run/lab/checkout/manalab/guest/labctl.sh usr/local/bin/labctl
pivot_root . run/lab/old-root
umount -l /run/lab/old-root
cd /run/lab/checkout
exec /usr/bin/python3 -B -E -S -c 'from manalab.guest.agent import main; main()'
