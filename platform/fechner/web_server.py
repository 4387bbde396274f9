"""Running the web application in this process."""

import gc
import resource
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from django.conf import settings

from experiments.datasets.errors import InputError

# Longer than a slow trial, so that a participant does not reconnect for each.
KEEP_ALIVE_S = 75
# Python's default. Requests leave cycles behind, which would pile up at the setting that suits exports.
GC_THRESHOLD = 700
MAX_SOCKET_MESSAGE_BYTES = 1024  # pages only listen
OPEN_FILES = 65_536


def listen() -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.HOST else socket.AF_INET
    try:
        return socket.create_server((settings.HOST, settings.PORT), family=family, backlog=4096)
    except OSError as error:
        raise InputError(
            f"cannot listen on {settings.HOST}:{settings.PORT}: {error.strerror}. Set FECHNER_PORT to use another port."
        ) from None


def _allow_many_connections() -> None:
    """Each participant keeps up to six open, and the usual limit is 1,024 files in all."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))


@contextmanager
def serving(listener: socket.socket) -> Iterator[threading.Thread]:
    """Serve on another thread for the length of the block. Requests in flight are finished afterwards."""
    from fechner.asgi import new_application

    _allow_many_connections()
    config = uvicorn.Config(
        new_application(),
        log_config=None,
        access_log=False,  # addresses hold recruiter IDs
        lifespan="on",
        server_header=False,
        backlog=4096,
        timeout_keep_alive=KEEP_ALIVE_S,
        forwarded_allow_ips=settings.PROXY_IPS,
        ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    # Collecting garbage would otherwise walk all of Django, and stall every request meanwhile.
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.01)
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()
