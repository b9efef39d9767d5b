"""Real servers on loopback, and a real browser."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

ROOT = Path(__file__).parent.parent


@contextmanager
def serving(arguments, folder, **environment):
    """Run Python with a free port appended to the arguments, until it answers. Gives its address and process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = folder / "server.log"
    command, options = (
        [sys.executable, *map(str, arguments), str(port)],
        {"cwd": folder, "env": os.environ | environment},
    )
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
        try:
            address = f"http://127.0.0.1:{port}"
            wait_for(lambda: process.poll() is not None or _answers(address))
            assert process.poll() is None, log.read_text()
            yield address, process
        finally:
            process.kill()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it took too long"
        time.sleep(0.05)
    return value


def _answers(address):
    try:
        return httpx.get(address, trust_env=False).is_success
    except httpx.TransportError:
        return False
