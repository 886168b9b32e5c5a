# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What an installed provider is for, in a guest. Each step returns the result of its program."""

BURST = 32


def list_device(guest, env=None):
    result = guest.run(["ibv_devinfo", "-d", "mana_0"], env=env)
    assert "PORT_ACTIVE" in result.stdout
    return result


def exchange_over_rc(guest, env=None):
    pingpong = ["ibv_rc_pingpong", "-g", 1, "-n", 20, "-c", "-d"]
    server = guest.start([*pingpong, "mana_1"], peer=True, env=env)
    guest.wait_for_listener(server, 18515, peer=True)
    result = guest.run([*pingpong, "mana_0", guest.ADDRESSES[1]], env=env)
    assert "20 iters" in result.stdout
    assert "invalid data" not in server.wait().stdout
    return result


def send_with_dpdk(guest, env=None):
    guest.take_netdev_down(0)
    with guest.capture() as pcap:
        result = guest.run([
            "dpdk-testpmd", "-l", "0-1", "--no-huge", "-m", 128, "-a", guest.PCI_ADDRESSES[0], "--",
            "-i", "--total-num-mbufs", 4096, "--txd", 256, "--rxd", 256, "--burst", BURST,
        ], stdin="start tx_first\nstop\nquit\n", env=env)  # fmt: skip
    guest.restore_link(0)
    # The PMD counts a packet only at its next burst, so look at the wire.
    testpmd_addresses = bytes([198, 18, 0, 1, 198, 18, 0, 2])
    assert pcap.read_bytes().count(testpmd_addresses) == BURST
    return result


STEPS = (list_device, exchange_over_rc, send_with_dpdk)
