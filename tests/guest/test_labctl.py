# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""labctl, in the default guest and on a cluster."""

import json
import random
import signal

import pytest

from manalab.guest.protocol import CALL_SOCKET

IDLE_CALLERS = f"""
import signal, socket
calls = [socket.socket(socket.AF_UNIX) for _ in range(300)]
for call in calls:
    call.connect("{CALL_SOCKET}")
print("open")
signal.pause()
"""


def reaches(guest, node):
    return guest.run(f"ping -c1 -W2 192.0.2.{node}", check=False).status == 0


def test_node_2_of_the_default_guest_is_the_peer(guest):
    assert "192.0.2.2/24" in guest.run("labctl on 2 -- ip address").stdout


def test_output_that_cannot_be_written_is_not_lost_in_silence(guest):
    result = guest.run("labctl on 2 -- echo words >/dev/full", check=False)
    assert result.status == 125 and "No space left on device" in result.stderr


def test_a_guest_with_no_room_for_a_process_refuses_a_command_and_lives_on(guest):
    limit = "/proc/sys/kernel/threads-max"
    hog = guest.start(f"n=$(cat {limit}); echo 20 >{limit}; echo full; read _; echo $n >{limit}")
    hog.expect("full")
    refused = guest.run("true", check=False)
    hog.close_stdin()
    hog.wait()
    assert refused.status == 126 and "cannot start a command" in refused.stderr
    assert guest.run("ulimit -n").stdout == "1024\n"


@pytest.mark.long
def test_a_guest_runs_more_commands_at_once_than_1024_descriptors_serve(guest):
    commands = [guest.start(["cat"], trace=False) for _ in range(400)]
    commands[-1].write("last")
    for command in commands:
        command.close_stdin()
    assert "".join(command.wait(600).stdout for command in commands) == "last"


@pytest.mark.long
def test_many_open_calls_do_not_hold_up_another(guest):
    guest.start(["python3", "-uc", IDLE_CALLERS]).expect("open")
    assert guest.run("labctl on 2 -- echo served").stdout == "served\n"


@pytest.mark.long
def test_the_default_guest_can_lose_a_link_but_not_a_node(guest):
    guest.run("labctl link 2 down")
    assert not reaches(guest, 2)
    assert "ACTIVE" in guest.run("labctl link 2 up; rdma link show mana_1/1").stdout
    guest.wait_until("ping -c1 -W1 peer")
    assert "share one kernel" in guest.run("labctl kill 2", check=False).stderr


@pytest.mark.long
@pytest.mark.guest(nodes=3)
class TestOnACluster:
    def test_odd_arguments_and_the_environment_arrive_as_they_are(self, guest):
        words = ["", "a b", "'", "$HOME", "*", "a\nb", "--", "--help", "żółw", "x" * 100_000]
        show = ["sh", "-c", 'printf "%s\\0" "$GIVEN" "$PWD" "$@"', "sh"]
        result = guest.run(["labctl", "on", 3, "--", *show, *words], env={"GIVEN": "a=b"})
        assert result.stdout.split("\0")[:-1] == ["a=b", str(guest.directory), *words]

    def test_a_stream_passes_through_three_nodes_to_a_late_reader(self, guest):
        data = random.Random(1).randbytes(2 << 20)
        (guest.directory / "sent").write_bytes(data)
        guest.run("labctl on 2 -- labctl on 3 -- labctl on 1 -- cat <sent | (sleep 3; cat >back)")
        assert (guest.directory / "back").read_bytes() == data

    def test_a_stalled_reader_holds_up_nothing_else_and_its_end_ends_the_writer(self, guest):
        stalled = guest.start("exec 3<&0; (labctl on 2 -- yes; echo $? >&2) | (head -n1; cat <&3)")
        stalled.expect("y")
        assert guest.run("labctl on 2 -- hostname").stdout == "node2\n"
        stalled.close_stdin()
        assert stalled.wait().stderr == f"{128 + signal.SIGPIPE}\n"

    def test_a_signal_reaches_the_command(self, guest):
        script = "trap 'exit 9' TERM; echo started; sleep 1000 & wait"
        command = guest.start(["labctl", "on", 2, "--", "sh", "-c", script])
        command.expect("started")
        command.kill(signal.SIGTERM)
        assert command.wait(check=False).status == 9

    def test_a_signal_ends_a_command_whose_reader_has_stalled(self, guest):
        stalled = guest.start("exec 3<&0; (labctl on 2 -- yes; echo $? >&2) | (read _ <&3)")
        writing = "grep -qs 'pipe.*write' /proc/$(pgrep -x yes)/wchan"
        guest.wait_until(f"{writing} && sleep 2 && {writing}", node=2)
        guest.run("kill $(pgrep -f '^/usr/bin/python3 .* yes$')")
        stalled.expect(f"{128 + signal.SIGTERM}\n", stream="stderr")

    def test_a_command_ends_with_its_labctl(self, guest):
        command = guest.start(["labctl", "on", 2, "--", "sh", "-c", "echo $$; exec sleep 1000"])
        process = command.expect(r"(\d+)\n")[1]
        command.kill()
        guest.wait_until(f"[ ! -e /proc/{process} ]", node=2)

    def test_a_write_is_seen_on_another_node_at_once(self, guest):
        reader = guest.start("while read -r _; do cat file; done", node=2)
        for text in ("short", "a longer one", "tiny"):
            guest.run(f"echo {text} >file")
            reader.write("\n")
            assert reader.expect(r"(.*)\n")[1] == text

    def test_a_partition_has_two_sides_and_labctl_crosses_it(self, guest):
        guest.run("labctl partition 2 3")
        assert not reaches(guest, 2) and not reaches(guest, 3)
        guest.run("labctl on 2 -- ping -c1 -W30 node3")

    def test_heal_ends_every_fault(self, guest):
        for fault in ("impair --loss 100 --seed=3", "link 3 down", "partition 3"):
            guest.run(f"labctl {fault}")
            assert not reaches(guest, 3)
            guest.run("labctl on 3 -- labctl heal")
            guest.wait_until("ping -c1 -W1 node3")
        assert json.loads(guest.run("labctl counters").stdout)["switch"]["lost"] > 0

    @pytest.mark.parametrize("line, words", [
        ("labctl", "name a command"),
        ("labctl on 2 --", "is not understood"),
        ("labctl on two -- true", "'two' is not the number of a node"),
        ("labctl partition 2 4", "there is no node 4"),
        ("labctl link 0 down", "there is no node 0"),
        ("labctl link 2 sideways", "is not understood"),
        ("labctl impair --loss 100 --delay soon", "--delay 'soon'"),
        ("labctl impair --loss 100 --fast", "unrecognized arguments: --fast"),
        ("labctl kill 1", "node 1 cannot be killed"),
        ("ssh elsewhere true", "'elsewhere' is no node"),
    ])  # fmt: skip
    def test_a_wrong_request_is_named_and_changes_nothing(self, guest, line, words):
        result = guest.run(line, check=False)
        assert (result.status, result.stdout) == (2, "") and words in result.stderr
        guest.wait_until("ping -c1 -W5 node2")

    def test_ssh_takes_a_line_for_the_shell(self, guest):
        line = "ssh -x -o BatchMode=yes root@192.0.2.3 hostname '|' tr a-z A-Z"
        assert guest.run(line).stdout == "NODE3\n"

    @pytest.mark.guest(spoils=True)
    def test_a_node_can_be_killed_in_the_middle_of_rdma_traffic(self, guest):
        server = guest.start("labctl on 3 -- rping -s -a 192.0.2.3")
        guest.wait_for_listener(server, 7174, node=3, rdma_cm=True)
        guest.start("stdbuf -oL rping -c -v -a 192.0.2.3", node=2).expect("rdma-ping-3")
        guest.run("labctl kill 3")
        result = server.wait(check=False)
        assert (result.status, result.stderr) == (137, "labctl: node 3 was killed\n")
        assert "node 3 was killed" in guest.run("labctl on 3 -- true", check=False).stderr
        assert "node 3 was killed" in guest.run("labctl partition 2 3", check=False).stderr
        guest.run("labctl heal")
        guest.wait_until("ping -c1 -W5 node2")
