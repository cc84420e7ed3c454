"""Runs every stand-in on one event loop, and keeps the state file."""

import asyncio
import heapq
import signal
from pathlib import Path

from aiohttp import ClientSession, ClientTimeout, web
from aiosmtpd.smtp import SMTP
from pydantic import TypeAdapter

from sandbox import control_api, events, jisdor, mailbox, payments, payouts
from sandbox.bank import actions as bank_actions  # noqa: F401  (declares them)
from sandbox.bank import files as bank_files
from sandbox.bank import snap_api
from sandbox.interference import interfere
from sandbox.midtrans import core_api, export, iris_api
from sandbox.mt5 import api as mt5_api
from sandbox.mt5.connections import Connections
from sandbox.page import views
from sandbox.records import Records, now
from sandbox.settings import HOST
from sandbox.store import Store
from sandbox.world import WORLD, World
from sandbox.xendit import payments_api, payouts_api, reports, transactions_api

TICK_SECONDS = 0.05
SAVE_EVERY_SECONDS = 2
SAVING_SHARE = 0.01  # of the time: a large state is saved less often, because nothing is served meanwhile
WEBHOOK_TIMEOUT = ClientTimeout(sock_connect=15, sock_read=15)
LARGEST_BODY_BYTES = 32 * 2**20
LONGEST_URL_BYTES = 2**17
RECORDS = TypeAdapter(Records)
CHORES = {"expire_order": payments.expire_if_due, "settle_payment": payments.settle, "advance_payout": payouts.advance}


def load(state_file: Path | None) -> Records:
    return RECORDS.validate_json(state_file.read_bytes()) if state_file and state_file.exists() else Records()


def create_app(world: World) -> web.Application:
    app = web.Application(middlewares=[interfere], client_max_size=LARGEST_BODY_BYTES)
    app[WORLD] = world
    for module in (mt5_api, payments_api, payouts_api, transactions_api, reports, core_api, iris_api, control_api):
        app.add_routes(module.routes())
    app.add_routes([*views.routes(), *events.routes()])
    app.add_routes([*snap_api.routes(), web.get("/files/bank/{name}", bank_files.download)])
    app.add_routes([web.get("/files/midtrans/transactions.csv", export.download)])
    app.add_routes(web.route(method, "/jisdor/getSubKursJisdor3", jisdor.get_rates) for method in ("GET", "POST"))
    app.add_routes([web.post("/chat", mailbox.receive_chat)])
    return app


async def serve(
    records: Records,
    *,
    port: int,
    smtp_port: int,
    kasir_url: str | None,
    state_file: Path | None,
    staff_totp_secrets: dict[str, str],
    mt5_idle_seconds: float,
) -> None:
    loop = asyncio.get_running_loop()
    stopping = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(signal_number, stopping.set)
    async with ClientSession(timeout=WEBHOOK_TIMEOUT) as http:
        world = World(
            store=Store(records),
            http=http,
            connections=Connections(mt5_idle_seconds),
            kasir_url=kasir_url,
            staff_totp_secrets=staff_totp_secrets,
        )
        smtp = await loop.create_server(
            lambda: SMTP(mailbox.Mailbox(world), hostname="sandbox", enable_SMTPUTF8=True), HOST, smtp_port
        )
        runner = web.AppRunner(
            create_app(world), access_log=None, shutdown_timeout=0.5, max_line_size=LONGEST_URL_BYTES
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, HOST, port, backlog=1024).start()
            url = f"http://{HOST}:{runner.addresses[0][1]}"
            print(f"Sandbox at {url} with SMTP on port {smtp.sockets[0].getsockname()[1]}", flush=True)
            await _keep_time(world, state_file, stopping)
        finally:
            smtp.close()
            world.stop_activity()
            await runner.cleanup()
        _save(world, state_file)


async def _keep_time(world: World, state_file: Path | None, stopping: asyncio.Event) -> None:
    clock = asyncio.get_running_loop().time
    save_at = clock() + SAVE_EVERY_SECONDS
    while not stopping.is_set():
        await asyncio.sleep(TICK_SECONDS)
        world.connections.drop_silent()
        chores = world.records.chores
        while chores and chores[0][0] <= now():
            _, chore, id = heapq.heappop(chores)
            CHORES[chore](world, id)
            world.unsaved = True
        if world.unsaved and (began_at := clock()) >= save_at:
            _save(world, state_file)
            save_at = clock() + max(SAVE_EVERY_SECONDS, (clock() - began_at) / SAVING_SHARE)


def _save(world: World, state_file: Path | None) -> None:
    if state_file:
        draft = state_file.with_name(f"{state_file.name}.new")
        draft.write_bytes(RECORDS.dump_json(world.records))
        draft.replace(state_file)
    world.unsaved = False
