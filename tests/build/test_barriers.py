# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The barriers in the arm64 library. No emulator shows a missing one, so these tests read the code.

Debug information ties each instruction to its source. From each store that the adapter's protocol
orders, they follow every branch, and must meet the barrier before anything that it orders.
"""

import linecache
import re
from dataclasses import dataclass, field

import pytest
from host_tools import run

from manalab import arm64

pytestmark = pytest.mark.long

STORE = r"st(?!.*\[sp)"  # but not to the stack
LOAD = r"ld(?!.*\[sp)"
CALL_OR_RETURN = r"blr?\s|ret"
RELEASE_OR_RETURN = r"stlr|ret"


@dataclass(eq=False)
class Instruction:
    text: str
    # Its line of C, and the line of each call through which that was inlined.
    source: str
    before: list = field(default_factory=list, repr=False)
    after: list = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Rule:
    store_in: str
    barrier: str
    side: str
    too_late: str


# The trailer is set to 0 only in RESET, when the adapter has let go of the queue.
RULES = {
    "WQEs are written before their doorbell": Rule(
        r"^(?!.*GDMA_DOORBELL_PSN).*mmio_write64_le\(", r"dsb\sst", "before", STORE
    ),
    "a doorbell leaves the core at once": Rule(
        r"mmio_write64_le\(", r"dsb\sst", "after", f"{STORE}|{CALL_OR_RETURN}"
    ),
    "WQEs are written before the trailer names them": Rule(
        r"trailer_right, (?!0\))", r"dmb\soshst", "before", STORE
    ),
    "the trailer lets go of WQEs before their slots are released": Rule(
        r"trailer_left, (?!0\))", r"dmb\soshst", "after", RELEASE_OR_RETURN
    ),
    "a poll reads no CQE between finding it and a load fence": Rule(
        r"cq->fenced = cqe;", r"dmb\soshld", "after", f"{LOAD}|{CALL_OR_RETURN}"
    ),
}


def link(function):
    """Joins the instructions of a function, given by address, as control can flow."""
    for address, instruction in function.items():
        targets = [] if re.match(r"br?\s|ret", instruction.text) else [address + 4]
        if branch := re.match(r"(?:b|b\.\w+|[ct]bn?z)\s.*?([0-9a-f]+) <", instruction.text):
            targets.append(int(branch[1], 16))
        instruction.after = [function[target] for target in targets if target in function]
        for successor in instruction.after:
            successor.before.append(instruction)
    return function.values()


def parse(listing):
    functions, own, callers = [], "", []
    for line in listing.splitlines():
        if re.fullmatch(r"[0-9a-f]+ <.*>:", line):
            functions.append({})
        elif place := re.match(r"(inlined by )?(/.*):(\d+)", line):
            text = linecache.getline(place[2], int(place[3])).strip()
            if place[1]:
                callers.append(text)
            else:
                own = text
        elif code := re.match(r" +([0-9a-f]+):\t(.*)", line):
            functions[-1][int(code[1], 16)] = Instruction(code[2], " ".join([own, *callers]))
            callers = []
    return [instruction for function in functions for instruction in link(function)]


def is_guarded(store, rule):
    pending, seen = [store], set()
    while pending:
        neighbours = getattr(pending.pop(), rule.side)
        if not neighbours:
            return False
        for instruction in set(neighbours) - seen:
            seen.add(instruction)
            if re.match(rule.too_late, instruction.text):
                return False
            if not re.match(rule.barrier, instruction.text):
                pending.append(instruction)
    return True


def stores_under(rule, listing):
    stores = [each for each in parse(listing) if re.match(STORE, each.text)]
    found = [store for store in stores if re.search(rule.store_in, store.source)]
    assert found, f"no store comes from source that matches {rule.store_in}"
    return found


@pytest.fixture(scope="module")
def listing():
    library = arm64.variant().build("provider") / "lib/libmana.so.1"
    options = ("--disassemble", "--line-numbers", "--inlines", "--no-show-raw-insn")
    return run(arm64.OBJDUMP, *options, library)


@pytest.mark.parametrize("claim", RULES)
def test_on_every_path(claim, listing):
    rule = RULES[claim]
    assert [store for store in stores_under(rule, listing) if not is_guarded(store, rule)] == []


@pytest.mark.parametrize("claim", RULES)
def test_the_check_fails_without_the_barrier(claim, listing):
    rule = RULES[claim]
    stores = stores_under(rule, re.sub(rule.barrier, "nop", listing))
    assert not any(is_guarded(store, rule) for store in stores)


def test_a_queues_mode_is_read_and_set_in_one_order_with_its_lock(listing):
    """A poster locks and then reads the mode, while a thread that fails the queue sets the mode and
    then reads the lock. One sees the other only if these are ldar and stlr, not ldr, ldapr or str.
    """
    # Both are 32-bit words. The load of a pointer to the queue may be charged to the same line.
    of_a_word = rf"(?:{LOAD}|{STORE})\w*\sw"
    accesses = [each for each in parse(listing) if re.match(of_a_word, each.text)]
    for place, right in (
        (r"\w+\(&[\w.>-]*queue(\.|->)mode\)", "ldar"),
        (r"\w+\(&[\w.>-]*queue(\.|->)mode, MANA_QUEUE_FLUSHING\);", "stlr"),
        (r"^return \w+\(&queue->lock\.held\)", "ldar"),
    ):
        found = {each.text.split()[0] for each in accesses if re.search(place, each.source)}
        assert found == {right}, place
