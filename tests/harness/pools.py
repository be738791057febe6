"""A served manager and its nodes, each a process of its own."""

import json
import subprocess
import sys
from contextlib import ExitStack

import isof
from isof._pool.connecting import remote
from isof._pool.model import Member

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

    def add_node(self, name, *options, listen="127.0.0.1:0"):
        """A `Program` with an `address`, once it has joined. The same name has the same key."""
        command = ["-m", "isof", "node", "--listen", listen, "--memory", "16MiB", "--name", name]
        command += ["--key-file", self.folder / f"{name}.key", "--join", self.join_file]
        program = self._stack.enter_context(Program(*command, *options))
        line = program.line()
        assert "listening on " in line, line
        program.address = line.split()[-1]
        return program

    def node(self, name):
        """Its line of the overview."""
        return next(each for each in self.call("GET", "overview")["nodes"] if each["name"] == name)

    def await_slots(self, name, *states):
        eventually(lambda: self.node(name)["slots"] == list(states))

    def close(self):
        self._stack.close()
        self._remote.close()
        self.kill()
