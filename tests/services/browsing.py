"""A rig's console in a real browser."""

import threading
from contextlib import contextmanager

import uvicorn
from axe_playwright_python.sync_playwright import Axe

from services.harness import PATIENCE, eventually, free_port


@contextmanager
def serving(rig):
    """With its jobs running, on the loopback. Gives its address."""
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(rig.http.app, port=port, log_config=None))
    thread = threading.Thread(target=server.run)
    rig.service.start()
    thread.start()
    try:
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join(PATIENCE)
        assert rig.service.jobs.stop(PATIENCE)


def violations(page):
    """What axe-core finds, with every plot drawn and every form open."""
    page.evaluate("""() => {
        document.querySelectorAll(".plot").forEach(drawOnce);
        const opened = { name: "", open: true };
        document.querySelectorAll("details").forEach((each) => Object.assign(each, opened));
    }""")
    found = Axe().run(page).response["violations"]
    return [(each["id"], each["nodes"][0]["html"]) for each in found]
