"""A served manager and its nodes, each a process of its own."""

import json
import subprocess
import sys
from contextlib import ExitStack

import isof
from isof._keys import NodeKey, write_key_file
from isof._node import Node
from isof._pool.connecting import remote
from isof._pool.model import Enrolment, Member, NodeChange

from .programs import Program
from .waiting import eventually


class ServedPool:
    def __init__(self, folder, *options):
        self.folder = folder
        self.admin_file = folder / "state" / "admin.json"
        self.address = "127.0.0.1:0"
        self._options = options
        self._log = folder / "manager.log"
        self._stack = ExitStack()
        self.start()
        self._remote = remote(self.admin_file)
        self.call = self._remote.call  # As the admin.
        self.join_file = self.issue("joiner", "node")

    def start(self):
        """Also after `kill`, on the same state and address."""
        command = ["pool", "serve", "--state", self.admin_file.parent, "--listen", self.address]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "isof", *map(str, [*command, *self._options])],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        line = self.process.stdout.readline()
        assert "listening on " in line, self._log.read_text()
        self.address = line.split()[-1]

    def kill(self):
        with self.process:
            self.process.kill()

    def log(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def issue(self, name, role="user"):
        """The path of a new access file."""
        token = self.call("POST", "members", Member(name=name, role=role))["token"]
        path = self.folder / f"{name}.json"
        changes = {"token": token, "name": name, "role": role}
        self._remote.access.model_copy(update=changes).write(path)
        return path

    def connect(self, access_file=None):
        return self._stack.enter_context(isof.connect(access_file or self.admin_file))

    def add_node(self, name, *options, listen="127.0.0.1:0", environment=None):
        """A `Program` with an `address`, once it has joined. The same name has the same key."""
        command = ["-m", "isof", "node", "--listen", listen, "--memory", "16MiB", "--name", name]
        command += ["--key-file", self.folder / f"{name}.key", "--join", self.join_file]
        program = self._stack.enter_context(Program(*command, *options, environment=environment))
        line = program.line()
        assert "listening on " in line, line
        program.address = line.split()[-1]
        return program

    def add_inner_node(self, name, *, slots=1):
        """A `Node` in this process, which starts at once but can't be killed."""
        key, key_file = NodeKey.generate(), self.folder / f"{name}.key"
        write_key_file(key_file, key)
        node = Node("127.0.0.1:0", key, memory_bytes=1 << 20, slots=slots, key_file=key_file)
        self._stack.enter_context(node)
        enrolment = Enrolment(node=node.node, key=key.secret.hex(), address=node.address, name=name)
        self.call("POST", "join", enrolment)
        return node

    def change(self, node, **fields):
        self.call("PATCH", "nodes", NodeChange(**fields), node=node)

    def await_queue(self, length):
        eventually(lambda: len(self.call("GET", "overview")["queue"]) == length)

    def node(self, name):
        """Its line of the overview."""
        return next(each for each in self.call("GET", "overview")["nodes"] if each["name"] == name)

    def await_slots(self, name, *states):
        eventually(lambda: self.node(name)["slots"] == list(states))

    def close_nodes_and_clients(self):
        self._stack.close()

    def close(self):
        self.close_nodes_and_clients()
        self._remote.close()
        self.kill()
