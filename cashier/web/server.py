"""`kasir web`."""

import os

import click
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings

from cashier.core import logs
from cashier.core.startup import load_settings

STOP_GRACE_SECONDS = 20  # platforms kill at 30, and exiting takes seconds on a busy machine
# A router keeps an idle connection for up to 90 s (Heroku's), and a request fails if Kasir closes it first.
IDLE_CONNECTION_SECONDS = 120
# For the processes that it starts. Otherwise glibc keeps an upload's buffers for ever, in a heap for each thread:
# with the largest upload on every thread, a web process peaks 100 MB higher.
ALLOCATOR = {"MALLOC_ARENA_MAX": "2", "MALLOC_MMAP_THRESHOLD_": "262144"}


@click.command("web")
def serve() -> None:
    """Serve the pages and the webhooks."""
    settings = load_settings()
    logs.configure()
    os.environ.update(ALLOCATOR | dict(os.environ))
    server = Granian(
        "app:create_serving_app",
        factory=True,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        http1_settings=HTTP1Settings(
            header_read_timeout=IDLE_CONNECTION_SECONDS * 1000
        ),  # it runs between requests too
        websockets=False,
        address=settings.host,
        port=settings.port,
        workers=settings.web_concurrency,
        blocking_threads=settings.web_threads,
        backpressure=1024,  # idle keep-alive connections count towards it
        respawn_failed_workers=True,
        workers_kill_timeout=STOP_GRACE_SECONDS,
        log_dictconfig={"handlers": {}, "loggers": {"_granian": {"level": "INFO", "propagate": True}}},
    )
    try:
        server.serve()
    except (OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise click.ClickException(f"Cannot serve on {settings.host}:{settings.port}: {cause}") from None
