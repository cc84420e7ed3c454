"""An outside auditor's figures, from the sandbox's records as JSON. It imports nothing of Kasir's or the sandbox's."""

from collections import defaultdict
from datetime import datetime
from decimal import Decimal

import requests

UNITS_PER_DOLLAR = {"real\\std": 1, "real\\cent": 100}


class Auditor:
    def __init__(self, sandbox_url):
        with requests.Session() as session:
            session.trust_env = False
            for kind in ("accounts", "deals", "payments", "payouts", "bank_lines"):
                reply = session.post(f"{sandbox_url}/control/read", json={"kind": kind}, timeout=30)
                reply.raise_for_status()
                setattr(self, kind, reply.json())
        self.payments = [payment for payment in self.payments if not payment["reversed"]]
        self.payouts = [payout for payout in self.payouts if payout["status"] == "succeeded"]

    def dollars_owed_on_mt5(self):
        return sum(
            max(Decimal(account["balance"]) + Decimal(account["floating_profit"]), 0)
            / UNITS_PER_DOLLAR[account["group"]]
            for account in self.accounts
            if account["group"] in UNITS_PER_DOLLAR
        )

    def rupiah_never_credited(self):
        return sum(payment["amount_idr"] for payment in self.payments if not self._deal("DEP", payment))

    def rupiah_held(self, opening_idr):
        """From every movement, without asking for a balance. Margin at the clearing house is still held."""
        received = sum(payment["amount_idr"] for payment in self.payments)
        paid_out = sum(payout["amount_idr"] for payout in self.payouts)
        at_the_bank = sum(Decimal(line["amount"]) for line in self.bank_lines if "KLIRING" not in line["note"])
        return opening_idr + received - paid_out - self.charged() + at_the_bank

    def charged(self):
        return sum(movement["fee_idr"] + movement["vat_idr"] for movement in self.payments + self.payouts)

    def income(self, market_rate_at, withdrawal_fee):
        """For a month whose deposits and withdrawals all went to or from floating-rate logins."""
        spread = fees = 0
        bought, sold = defaultdict(list), defaultdict(list)
        for payment in self.payments:
            if dollars := self._deal("DEP", payment):
                day, rate = market_rate_at(datetime.fromisoformat(payment["paid_at"]))
                spread += payment["amount_idr"] - dollars * rate
                bought[day].append((dollars, rate))
        for payout in self.payouts:
            day, rate = market_rate_at(datetime.fromisoformat(payout["created_at"]))
            dollars = -self._deal("WDR", payout)
            spread += (dollars - withdrawal_fee) * rate - payout["amount_idr"]
            fees += withdrawal_fee * rate
            sold[day].append((dollars, rate))

        position = average_cost = realised = 0
        for day in sorted({*bought, *sold}):
            for dollars, rate in bought[day]:
                average_cost = (average_cost * position + dollars * rate) / (position + dollars)
                position += dollars
            for dollars, rate in sold[day]:
                realised += dollars * (average_cost - rate)
                position -= dollars
        # Midtrans' file has one figure for a payment's fee, with the VAT in it.
        vat = sum(each["vat_idr"] for each in self.payments + self.payouts if each["provider"] == "xendit")
        return {
            "Spread income": spread,
            "Fees earned": fees,
            "Provider fees": vat - self.charged(),
            "VAT": -vat,
            "Realised exchange result": realised,
            "Unrealised exchange result": position * (average_cost - market_rate_at(datetime.now().astimezone())[1]),
        }

    def _deal(self, flow, movement):
        """The dollars of the deal that carries a payment's or payout's reference."""
        groups = {account["login"]: account["group"] for account in self.accounts}
        return sum(
            Decimal(deal["amount"]) / UNITS_PER_DOLLAR[groups[deal["login"]]]
            for deal in self.deals
            if deal["comment"].startswith(f"{flow}:{movement['reference']}-")
        )
