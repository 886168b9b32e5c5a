# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An iSER initiator on libiscsi: iser_initiator.py PORTAL TARGET.

Each line of its input is "write FILE" or "read FILE", for the first MiB of LUN 1, or "reconnect".
It answers "done", or "failed" and libiscsi's reason.
"""

import ctypes
import sys
from pathlib import Path

LUN, BLOCK, CHUNK, BYTES = 1, 512, 64 << 10, 1 << 20
ISER_TRANSPORT, NORMAL_SESSION = 1, 2

iscsi = ctypes.CDLL("libiscsi.so.7")
iscsi.iscsi_create_context.restype = ctypes.c_void_p
iscsi.iscsi_get_error.restype = ctypes.c_char_p
# A task begins with its status.
iscsi.iscsi_write10_sync.restype = ctypes.POINTER(ctypes.c_int)
iscsi.iscsi_read10_iov_sync.restype = ctypes.POINTER(ctypes.c_int)
session = ctypes.c_void_p()


def require(success):
    if not success:
        raise ConnectionError(iscsi.iscsi_get_error(session).decode())


def write(path):
    data = path.read_bytes()
    for start in range(0, BYTES, CHUNK):
        chunk = data[start:][:CHUNK]
        task = iscsi.iscsi_write10_sync(session, LUN, start // BLOCK, chunk, CHUNK, BLOCK, *[0] * 5)
        require(task and not task[0])


def read(path):
    data = ctypes.create_string_buffer(BYTES)
    for start in range(0, BYTES, CHUNK):
        iovec = (ctypes.c_size_t * 2)(ctypes.addressof(data) + start, CHUNK)
        task = iscsi.iscsi_read10_iov_sync(
            session, LUN, start // BLOCK, CHUNK, BLOCK, *[0] * 5, iovec, 1)
        require(task and not task[0])
    path.write_bytes(data.raw)


def log_in():
    portal, target = sys.argv[1:]
    session.value = iscsi.iscsi_create_context(b"iqn.2026-01.test:initiator")
    # libiscsi 1.20 reconnects from inside its loop over a CQ, and then uses what that has freed.
    iscsi.iscsi_set_noautoreconnect(session, 1)
    require(not iscsi.iscsi_init_transport(session, ISER_TRANSPORT))
    iscsi.iscsi_set_targetname(session, target.encode())
    iscsi.iscsi_set_session_type(session, NORMAL_SESSION)
    require(not iscsi.iscsi_full_connect_sync(session, portal.encode(), LUN))


def reconnect():
    iscsi.iscsi_destroy_context(session)
    log_in()


def main():
    log_in()
    for line in sys.stdin:
        action, *names = line.split()
        try:
            {"write": write, "read": read, "reconnect": reconnect}[action](*map(Path, names))
            print("done", flush=True)
        except ConnectionError as error:
            print("failed:", error, flush=True)


if __name__ == "__main__":
    main()
