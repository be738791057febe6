"""Things for a dashboard to show: traffic, loss and waiting requests."""

import json
import threading
from contextlib import closing, contextmanager

import numpy as np
from harness.programs import Program
from harness.proxy import Impairment, Proxy
from harness.waiting import eventually

from isof._pool.model import Enrolment


@contextmanager
def lossy_node(served, name):
    """A node that the manager and its users reach through a relay that drops packets."""
    key_file = served.folder / f"{name}.key"
    options = ["--listen", "127.0.0.1:0", "--memory", "16MiB", "--key-file", key_file]
    with Program("-m", "isof", "node", *options) as node:
        while "listening on " not in (line := node.line()):
            assert line, "the node ended"
        with closing(Proxy(line.split()[-1], Impairment(loss=0.03), shared=True)) as proxy:
            key = json.loads(key_file.read_text())
            enrolment = Enrolment(
                node=key["node"], key=key["key"], address=proxy.address, name=name
            )
            served.call("POST", "nodes", enrolment)
            served.await_slots(name, "free")
            yield


@contextmanager
def writing(device, size_bytes=1 << 17):
    """Keeps writing to the device, for two minutes at most."""
    buffer, is_done = device.allocate(size_bytes, np.uint8), threading.Event()

    def write():
        for _ in range(2400):
            buffer.write(np.zeros(size_bytes, np.uint8))
            if is_done.wait(0.05):
                return

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()


@contextmanager
def waiting_for(served, access_file, node):
    source = "isof.connect(sys.argv[1]).lease(node=sys.argv[2], timeout=120)"
    with Program.from_source(source, access_file, node):
        eventually(lambda: served.call("GET", "overview")["queue"])
        yield
