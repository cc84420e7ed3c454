"""Seeds an empty database. In a seeded one it only follows the sandbox's address and fetches today's rate."""

import os
from contextlib import closing
from dataclasses import asdict

import psycopg
from sqlalchemy import exists, select

from app import create_app
from cashier.db.transactions import transaction
from cashier.providers.mt5_servers import close_pools
from cashier.rates import sources
from models.base import db
from models.users import User
from sandbox.control import SandboxControl
from sandbox.demo.seed import broker, month
from sandbox.demo.seed.passing_time import Calendar
from sandbox.demo.seed.scene import Scene


def main() -> None:
    with transaction():
        is_seeded = db.session.scalar(select(exists().select_from(User)))
    broker.send_events_to_sandbox()
    if is_seeded:
        broker.follow_sandbox()
        sources.refresh_jisdor()
        return
    with (
        closing(SandboxControl(os.environ["DEMO_SANDBOX_URL"])) as sandbox,
        psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection,
    ):
        usual = sandbox.configure()
        # No web process listens yet, and a month of calls comes within seconds.
        sandbox.set_kasir_url(None)
        sandbox.configure(xendit_requests_per_minute=0, iris_requests_per_second=0)
        sandbox.set_payouts("hold")
        month.live(Scene(sandbox, Calendar(connection, sandbox), *broker.hire_staff()))
        sandbox.configure(**asdict(usual))
        sandbox.set_kasir_url(os.environ["BASE_URL"])


if __name__ == "__main__":
    with create_app().app_context():
        try:
            main()
        finally:
            close_pools()
