"""Drives one headless Chromium through its DevTools pipe, on files only."""

import base64
import json
import os
import select
import signal
import subprocess

from harness import TIMEOUT

FLAGS = ["--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-gpu", "--no-zygote",
         "--disable-dev-shm-usage", "--disable-background-networking", "--disable-component-update",
         "--disable-extensions", "--disable-sync", "--no-first-run", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--hide-scrollbars"]
FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    """One tab. `troubles` and `requests` are of the page that is open."""

    def __init__(self, folder):
        # Chromium reads commands from descriptor 3, and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", "chromium", *FLAGS,
             f"--user-data-dir={folder}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
            env=os.environ | {"HOME": str(folder)}, start_new_session=True)
        self.unread, self.events, self.commands, self.session = b"", [], 0, {}
        tab = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **tab)
        for domain in "Page", "Runtime", "Log", "Network":
            self.send(f"{domain}.enable")

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "Chromium hangs"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def send(self, method, **params):
        self.commands += 1
        command = {"id": self.commands, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.commands:
            pass
        assert "result" in answer, answer
        return answer["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    @property
    def troubles(self):
        """Exceptions, dialogs, and what the page's policy refused."""
        return self.seen("Runtime.exceptionThrown", "Log.entryAdded",
                         "Page.javascriptDialogOpening")

    @property
    def requests(self):
        return [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]

    def open(self, path, width=1200, height=900, scheme="light", scale=1):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)
        self.send("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events = []
        self.send("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.value(FRAME)
        assert not self.troubles

    def value(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="it.textContent"):
        return self.value(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})")

    def text(self, selector):
        return " ".join(self.each(selector, "it.innerText")).replace("\N{NO-BREAK SPACE}", " ")

    def press(self, section, label):
        """Clicks the first button of a section that has this text or label."""
        self.value(f"""[...document.querySelectorAll("{section} button")].find(
            it => [it.textContent, it.ariaLabel].includes({json.dumps(label)})).click(), {FRAME}""")

    def box(self, selector):
        """Scrolls to an element, and returns where it is."""
        self.each(selector, "it.scrollIntoView({block: 'center'})")
        self.value(FRAME)
        return self.each(selector, "it.getBoundingClientRect().toJSON()")[0]

    def mouse(self, kind, x, y, **more):
        self.send("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)
        self.value(FRAME)

    def keys(self, *keys):
        for key in keys:
            self.send("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.value(FRAME)

    def pdf(self):
        """On A4."""
        return base64.b64decode(
            self.send("Page.printToPDF", paperWidth=8.27, paperHeight=11.69)["data"])

    def picture(self):
        """Of the window, as PNG."""
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])
