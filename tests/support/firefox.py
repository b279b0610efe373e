"""An ordinary Firefox, driven over WebDriver BiDi. Playwright drives only its own build of it."""

import json
import re
import subprocess
from contextlib import closing, contextmanager

import websocket

from tests.support.server import PATIENCE_S, until

# With no name look-ups, Firefox reaches nothing but the test's server.
PREFERENCES = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'


class Tab:
    def __init__(self, socket):
        self.socket, self.sent, self.errors = socket, 0, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **params):
        self.sent += 1
        self.socket.send(json.dumps({"id": self.sent, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv()))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self.send(
            "script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return answer["result"].get("value")

    def wait_for_text(self, selector, text):
        until(lambda: text in (self.evaluate(f"document.querySelector({selector!r})?.textContent") or ""))

    def type(self, keys):
        actions = [{"type": action, "value": key} for key in keys for action in ("keyDown", "keyUp")]
        self.send(
            "input.performActions", context=self.context, actions=[{"type": "key", "id": "k", "actions": actions}]
        )


@contextmanager
def open_firefox(path, profile):
    profile.mkdir()
    (profile / "user.js").write_text(PREFERENCES)
    output = profile / "output.txt"
    command = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "about:blank"]
    with output.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            address = until(lambda: re.search(r"(ws://\S+)\n", output.read_text(errors="replace")))[1]
            options = {"suppress_origin": True, "http_no_proxy": ["*"]}
            with closing(websocket.create_connection(f"{address}/session", PATIENCE_S, **options)) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
