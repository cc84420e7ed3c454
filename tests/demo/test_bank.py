"""The segregated account in the real demo, with its real workers."""

import time
from contextlib import closing
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from sandbox.control import SandboxControl
from tests.demo.running import query, running_demo
from tests.support.browser import type_sign_in

pytestmark = pytest.mark.slow

LONGEST_SECONDS = 120
STRANGERS = "SELECT count(*) FROM review_items WHERE kind = 'third_party' AND resolved_at IS NULL"
BOOK_AND_STATEMENT = """
SELECT (SELECT sum(CASE debit WHEN 'provider' THEN amount ELSE -amount END) FROM entries WHERE provider LIKE 'bank-%'),
    (SELECT closing_balance FROM bank_days ORDER BY day DESC LIMIT 1)
"""
CLOSES = """
SELECT count(*), count(*) FILTER (WHERE bank.unexplained = 0), count(DISTINCT bank.amount)
FROM closes LEFT JOIN close_lines bank ON bank.close_id = closes.id AND part = 'bank' WHERE finished_at IS NOT NULL
"""


def test_a_transfer_reaches_mt5_once_by_itself_and_a_strangers_waits(tmp_path, open_browser):
    with running_demo(tmp_path) as demo, closing(SandboxControl(demo["DEMO_SANDBOX_URL"])) as outside:
        ((closes, with_the_bank_explained, balances),) = query(demo, CLOSES)
        assert with_the_bank_explained == closes > 30 and balances >= 5
        login = int(demo["DEMO_MT5_LOGIN"])
        earlier = len(outside.deals(login))
        trader, bank = open_browser(demo["BASE_URL"]), open_browser(demo["DEMO_SANDBOX_URL"], "desktop")
        type_sign_in(trader, demo["DEMO_CUSTOMER_EMAIL"], demo["DEMO_PASSWORD"])
        trader.goto("/forex/bank-transfer")
        trader.fill("[name=amount]", "30 juta")
        trader.click("main [type=submit]")
        expect(trader.locator("main")).to_contain_text("0000000001")
        newest = "SELECT coded_amount_idr, quoted_amount, legal_name FROM bank_transfers t"
        ((amount_idr, quoted, name),) = query(
            demo, f"{newest} JOIN users u ON u.id = customer_id ORDER BY t.id DESC LIMIT 1"
        )

        for sender in ("Orang Lain", name):
            bank.goto("/")
            bank.fill("#bank [name=amount]", str(amount_idr))
            bank.fill("#bank [name=name]", sender)
            with bank.expect_navigation():
                bank.click("#bank button.main")
        deadline = time.monotonic() + LONGEST_SECONDS
        while len(outside.deals(login)) == earlier and time.monotonic() < deadline:
            time.sleep(0.5)

        assert [deal.amount for deal in outside.deals(login)[earlier:]] == [Decimal(quoted)]
        assert query(demo, STRANGERS) == [(1,)]
        ((book, statement),) = query(demo, BOOK_AND_STATEMENT)
        assert book == statement
