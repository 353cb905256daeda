"""Drives one headless Firefox through Marionette, on files only."""

import base64
import json
import os
import signal
import socket
import subprocess

from harness import TIMEOUT, wait_until

# Port 0 lets it choose a free one, on the loopback. It can look up no name.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
               "network.connectivity-service.enabled": False, "fission.autostart": False,
               "dom.ipc.processPrelaunch.enabled": False}


class Firefox:
    def __init__(self, folder):
        (folder / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        self.folder = folder
        self.process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            env=os.environ | {"HOME": str(folder)}, start_new_session=True)
        self.stream = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        if self.stream:
            self.stream.close()

    def connect(self):
        port = self.folder / "MarionetteActivePort"
        wait_until(lambda: port.exists() and port.read_text())
        with socket.create_connection(("127.0.0.1", int(port.read_text())), TIMEOUT) as connection:
            self.stream = connection.makefile("rwb")
        self.receive()
        self.send("NewSession")

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has ended"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **params):
        text = json.dumps([0, 1, f"WebDriver:{command}", params]).encode()
        self.stream.write(b"%d:%s" % (len(text), text))
        self.stream.flush()
        *_, error, result = self.receive()
        assert not error, error
        return result.get("value") if isinstance(result, dict) else result

    def open(self, path):
        if not self.stream:
            self.connect()
        self.send("Navigate", url=path.as_uri())

    def value(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def pdf(self):
        """On A4."""
        return base64.b64decode(self.send("Print", page={"width": 21, "height": 29.7}))
