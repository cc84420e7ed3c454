"""Fills an empty demo with sample people and a month of their money. A later run only follows the sandbox's port."""

import os

from sqlalchemy import select

from app import create_app
from cashier.database import transaction
from cashier.rates import sources
from cashier.staff import add_staff, create_customer
from models.accounts import Account, AccountType, Keeper
from models.base import db
from models.policy import FIAT_USD
from models.servers import Group, Server
from models.users import Level, StaffRole
from sandbox.control import SandboxControl


def main() -> None:
    e = os.environ
    sandbox = SandboxControl(e["DEMO_SANDBOX_URL"])
    if db.session.scalar(select(Server)):
        return
    add_staff(e["DEMO_STAFF_EMAIL"], StaffRole.ADMINISTRATOR, None, e["DEMO_PASSWORD"], e["DEMO_STAFF_TOTP_SECRET"])
    add_staff(
        e["DEMO_SECOND_STAFF_EMAIL"], StaffRole.FINANCE, None, e["DEMO_PASSWORD"], e["DEMO_SECOND_STAFF_TOTP_SECRET"]
    )
    customer = create_customer(e["DEMO_CUSTOMER_EMAIL"], e["DEMO_PASSWORD"])
    sandbox.add_logins([int(e["DEMO_MT5_LOGIN"])])
    with transaction():
        server = Server(
            name="Kasir-Sandbox",
            api_url=e["DEMO_MT5_URL"],
            manager_login=e["DEMO_MT5_MANAGER"],
            manager_password=e["DEMO_MT5_PASSWORD"],
        )
        group = Group(server=server, name="real\\std", denomination=FIAT_USD)
        db.session.add(
            Account(
                customer=customer,
                type=AccountType.LIVE,
                keeper=Keeper.MT5,
                server=server,
                group=group,
                login=e["DEMO_MT5_LOGIN"],
                password="Trader#123",
                mt_version=5,
                active=True,
            )
        )
        customer.legal_name, customer.level = "Demo Trader", db.session.scalar(select(Level).where(~Level.is_starting))
    sources.refresh_jisdor()


if __name__ == "__main__":
    with create_app().app_context():
        main()
