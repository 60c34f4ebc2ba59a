"""A bucket at the end of a slow line: a relay on loopback that throttles what it passes on."""

import os
import random
import socket
import socketserver
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from retail_etl.storage import store as storing
from support import IS_LONG, export

# At full size it takes five minutes: 50 MB at 5 Mbit/s, and a download of over three minutes.
BYTES, BYTES_A_SECOND = (50_000_000, 625_000) if IS_LONG else (1_000_000, 2_000_000)


class Line:
    """All connections share its speed."""

    def __init__(self, emulator):
        self.emulator, self.speed, self.cut_after = emulator, BYTES_A_SECOND, None
        self.turn, self.passed = threading.Lock(), 0

    def pump(self, source, target):
        with suppress(OSError):
            while data := source.recv(16_384):
                with self.turn:
                    time.sleep(len(data) / self.speed)
                    self.passed += len(data)
                    if self.cut_after and self.passed > self.cut_after:
                        self.cut_after = None
                        break
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def line(bucket, monkeypatch):
    address = urlsplit(os.environ["AWS_ENDPOINT_URL"])
    line = Line((address.hostname, address.port))

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(line.emulator) as onward:
                threading.Thread(target=line.pump, args=(onward, self.request), daemon=True).start()
                line.pump(self.request, onward)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{server.server_address[1]}")
        yield line
        server.shutdown()


def test_a_load_and_a_download_take_as_long_as_they_need(shop, store, line, monkeypatch):
    dice, orders = random.Random(1), BYTES // 1000
    text = export(
        *(f"{n},2026-03-01,ann,mug,1,1.00,paid,{dice.randbytes(480).hex()}" for n in range(orders))
    )
    file = shop.file(text.replace("status", "status,note"))
    assert shop.load(file).rows.accepted == orders

    if IS_LONG:
        line.speed = BYTES // 200
    else:
        monkeypatch.setattr(storing, "_RANGE_BYTES", BYTES // 4)
    line.cut_after = line.passed + BYTES * 19 // 20  # and it breaks near the end
    assert b"".join(store.stream(store.keys("raw")[0])) == file.read_bytes()
    assert line.cut_after is None
