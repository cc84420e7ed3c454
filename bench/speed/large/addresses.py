"""Every page, and the rows from which its addresses are drawn afresh for each run."""

from dataclasses import dataclass

from flask import Flask

from cashier.web.access import Audience, access_of
from models.api import Scope
from models.withdrawals import WithdrawalState

_CURSOR = "(extract(epoch FROM created_at) * 1e6)::bigint || '_' || id AS cursor"
_DAY = "created_at::date AS day"

# Each gives a `customer_id`, and whatever the addresses below name.
SOURCES = {
    "staff": "SELECT user_id AS id, user_id AS customer_id FROM user_roles",
    "customers": f"""
        SELECT id, id AS customer_id, email, legal_name, phone, 1000000 + id AS login, {_DAY},
            left(email, 2 + id::int % 6) AS email_start, left(legal_name, 2 + id::int % 4) AS name_start,
            left((1000000 + id)::text, 2 + id::int % 4) AS login_start, split_part(legal_name, ' ', -1) AS last_name,
            md5(email) AS nonsense
        FROM users WHERE legal_name IS NOT NULL AND email NOT LIKE 'moved%'""",
    "unverified": "SELECT id AS customer_id FROM users JOIN (SELECT customer_id AS id FROM accounts) a USING (id)"
    " WHERE legal_name IS NULL",
    "wallets": "SELECT id, customer_id FROM accounts WHERE type = 'WALLET'",
    "bound_accounts": "SELECT id, customer_id FROM accounts WHERE type = 'LIVE' AND denomination IS NOT NULL",
    "accounts": "SELECT id, customer_id FROM accounts WHERE type <> 'WALLET'",
    "deposits": f"SELECT id, customer_id, reference, amount_idr, amount::numeric(28, 2), {_CURSOR} FROM deposits",
    "credited": "SELECT customer_id, reference FROM deposits WHERE state = 'credited'",
    "payable": "SELECT customer_id, reference FROM deposits"
    " WHERE state = 'waiting' AND method = 'qris' AND expires_at > now() + interval '1 hour'",
    "va_numbers": "SELECT customer_id, code FROM deposits WHERE method LIKE 'va-%'",
    "fixed_vas": "SELECT customer_id, reference, code FROM fixed_vas",
    "payments": "SELECT customer_id, payment_id FROM payments",
    "held_payments": "SELECT id, payer_id AS customer_id FROM payments WHERE payer_id IS NOT NULL",
    "deals": "SELECT customer_id, ticket, comment FROM operations WHERE ticket IS NOT NULL",
    "withdrawals": "SELECT id, customer_id, reference FROM withdrawals",
    "payouts": "SELECT customer_id, payout_id FROM withdrawals WHERE payout_id IS NOT NULL",
    "transfers": "SELECT customer_id, reference FROM transfers",
    "bank_transfers": "SELECT id, customer_id, reference FROM bank_transfers",
    "statement_lines": "SELECT id, 0 AS customer_id, reference, day, bank_account_id, statement_id"
    " FROM statement_lines",
    "unbooked_transfers": "SELECT customer_id, reference FROM bank_transfers WHERE state <> 'deposited'",
    "transfer_proofs": "SELECT customer_id, reference FROM bank_transfers WHERE proof IS NOT NULL",
    "investments": f"SELECT id, customer_id, reference, plan_id, proposal_id, {_CURSOR} FROM investments",
    "results": "SELECT id, customer_id FROM proposals WHERE kind = 'investment_result'",
    "destinations": "SELECT id, customer_id, number FROM destinations",
    "destination_proofs": "SELECT id, customer_id FROM destinations WHERE has_proof",
    "verifications": f"SELECT id, customer_id, {_CURSOR} FROM verifications",
    "applications": "SELECT id, customer_id FROM verifications WHERE state = 'pending'",
    "items": "SELECT id, customer_id FROM review_items",
    "open_items": "SELECT id, customer_id FROM review_items WHERE resolved_at IS NULL",
    "audit": f"SELECT id, customer_id, event, {_DAY} FROM audit_entries TABLESAMPLE SYSTEM (20)",
    "events": "SELECT id, customer_id, reference FROM events TABLESAMPLE SYSTEM (20) WHERE reference IS NOT NULL",
    "batches": "SELECT reference, 0 AS customer_id FROM credit_batches",
    "closes": "SELECT id, 0 AS customer_id FROM closes",
    "figures": "SELECT id, 0 AS customer_id FROM close_lines",
    "imports": "SELECT id, 0 AS customer_id FROM client_imports",
    "runs": "SELECT id, 0 AS customer_id FROM reconciliation_runs WHERE id <= 100",
}


def _each(address: str, words: str) -> list[str]:
    return [address.replace("*", word) for word in words.split()]


def _searches(*columns: str) -> list[str]:
    return [f"/admin/search?q={{{column}}}" for column in columns]


# A route that takes no parameter is added by itself. Under /forex, the row's customer is the visitor.
ADDRESSES = {
    "batches": ["/admin/credits/{reference}", "/admin/credits?show=decided", "/admin/verifications?state=provisional"],
    "staff": [
        "/admin/staff/{id}",
        "/admin/guides/morning",
        "/admin/settings/legal/terms",
        "/legal/terms",
        *_each(
            "/admin/settings/*", "denominations/FIAT-USD levels/1 servers/1 servers/1/groups/new servers/1/groups/1"
        ),
        *_each("/admin/withdrawals?state=*", " ".join(state for state in WithdrawalState if state != "held")),
        *_each("/admin/deposits?state=*", "issuing waiting expired review credited reversed"),
        *_each("/admin/deposits?*", "method=qris method=staff provider=midtrans provider=bank"),
        *_each("/admin/withdrawals?state=all&*", "method=bank method=ewallet method=wallet provider=bank"),
        *_each("/admin/bank-transfers?show=*", "confirm waiting received rejected cancelled"),
        *_each("/admin/forex/account?*", "holder=pool holder=waiting holder=unfit status=inactive type=DEMO&server=1"),
        "/admin/investments?show=alarmed",
        "/admin/client-money/dealer-deals?show=explained",
        "/admin/income?first_day=2020-01-01",
        "/admin/adjustments?show=decided",
        "/admin/destinations?state=rejected",
        "/admin/verifications?state=rejected",
    ],
    "customers": [
        "/forex/trade/{id}",
        "/forex/trade/{id}/password",
        *_each("/forex/history?kind=*", "deposit withdrawal transfer investment adjustment"),
        *_each("/forex/history?q=*", "ZZZZZZZZZZ 1.000.000"),
        "/forex/history?last_day={day}",
        "/forex/deposit?account={id}",
        "/forex/withdraw?account={id}",
        "/forex/statement?first_day={day}",
        "/admin/customers/{id}",
        *_each("/admin/customers/{id}/*", "access identity closing"),
        "/admin/customers?after={id}",
        "/admin/switches?customer={email}",
        *_each("/admin/audit?*={email}", "about actor"),
        "/admin/audit?about={email}&event=withdrawals.returned",
        *_each("/admin/forex/account?q={*}", "login_start email_start"),
        *_searches("email", "email_start", "legal_name", "last_name", "name_start", "phone", "login", "nonsense"),
    ],
    "bound_accounts": _each("/admin/forex/account/{id}/*", "adjust rate"),
    "unverified": ["/forex/verification"],
    "wallets": ["/forex/wallet", "/forex/transfer?wallet={id}", "/forex/withdraw?account={id}"],
    "accounts": ["/admin/forex/account/{id}", "/admin/forex/account?after={id}"],
    "deposits": [
        "/forex/deposit/{reference}",
        "/forex/history?after={cursor}",
        "/admin/customers/{customer_id}?movements_after={cursor}",
        "/admin/movements/{reference}",
        "/admin/deposits?after={id}",
        "/admin/deposits?state=failed&before={id}",
        "/admin/audit?about={reference}",
        *_searches("reference", "amount_idr", "amount"),
    ],
    "credited": ["/admin/deposits/{reference}/reverse"],
    "payable": ["/forex/deposit/{reference}", "/forex/deposit/{reference}/qris.png"],
    "va_numbers": _searches("code"),
    "fixed_vas": ["/forex/deposit/fixed/{reference}", "/admin/movements/{reference}", *_searches("code")],
    "payments": _searches("payment_id"),
    "held_payments": ["/forex/history/payments-{id}"],
    "deals": _searches("ticket", "comment"),
    "withdrawals": [
        "/forex/withdraw/{reference}",
        "/admin/withdrawals/{reference}",
        "/admin/restored-withdrawals/{reference}",
        "/admin/movements/{reference}",
        *_each("/admin/withdrawals?state=*&after={id}", "all paid"),
    ],
    "payouts": _searches("payout_id"),
    "transfers": ["/forex/transfer/{reference}"],
    "bank_transfers": [
        "/admin/bank-transfers/{reference}",
        "/admin/bank-transfers?show=all&after={id}",
    ],
    "statement_lines": [
        "/admin/bank/{bank_account_id}",
        "/admin/bank/{bank_account_id}?day={day}",
        "/admin/bank/{bank_account_id}?show=waiting",
        "/admin/bank/lines/{id}",
        "/admin/bank/statements/{statement_id}",
        *_searches("reference"),
    ],
    "unbooked_transfers": ["/forex/bank-transfer/{reference}"],
    "transfer_proofs": ["/admin/bank-transfers/{reference}/proof"],
    "investments": [
        "/forex/investments/{reference}",
        "/forex/investments/plans/{plan_id}",
        "/admin/investments/{reference}",
        "/admin/investments?show=all&after={id}",
        "/admin/investments/plans/{plan_id}",
        "/admin/investments/plans/{plan_id}/results",
    ],
    "results": ["/admin/investments/results/{id}"],
    "destinations": ["/admin/destinations/{id}", "/admin/destinations?state=approved&after={id}", *_searches("number")],
    "destination_proofs": ["/admin/destinations/{id}/proof"],
    "verifications": ["/admin/verifications/{id}", "/admin/verifications?state=approved&after={cursor}"],
    "applications": ["/admin/verifications/{id}", "/admin/verifications/{id}/ktp"],
    "items": ["/admin/review/{id}", "/admin/review?show=settled&after={id}"],
    "open_items": ["/admin/review/{id}"],
    "audit": [
        "/admin/audit?after={id}",
        *_each("/admin/*first_day={day}&last_day={day}", "deposits? withdrawals?state=all& bank-transfers?show=all&"),
        "/admin/audit?event={event}&last_day={day}",
        "/admin/audit?first_day={day}&last_day={day}",
        "/admin/audit?first_day=2020-01-01&last_day={day}",
        "/admin/audit?actor=staff2@example.com&event={event}",
    ],
    "events": [
        *_each("/admin/events/1*", "? /edit ?after={id} ?state=failed&after={id} ?reference={reference}"),
        "/admin/events/deliveries/{id}",
    ],
    "closes": _each("/admin/client-money/closes/{id}*", "? /logins /logins?show=unexplained /logins?show=all"),
    "figures": ["/admin/client-money/figures/{id}"],
    "imports": ["/admin/clients/import/{id}"],
    "runs": ["/admin/reconciliation/{id}"],
}
# Routes that only redirect, or that are reached from an emailed link or in the middle of signing in.
NOT_PAGES = {
    "profile.home",
    "brand.logo",
    "sign_in_links.enter",
    "client_money.export",
    "admin_clients.whole_list",
    "security.mf_recovery",
    "security.logout",
    "security.two_factor_setup",
    "security.confirm_email",
    "security.reset_password",
    "security.change_email_confirm",
    "security.two_factor_token_validation",
    "security.two_factor_rescue",
    "security.two_factor_setup_validate",
    "security.tf_select",
}


@dataclass(frozen=True)
class Page:
    source: str
    address: str
    is_signed_out: bool = False

    def __str__(self) -> str:
        return f"{self.address} ({self.source})"


def pages(app: Flask) -> list[Page]:
    found = [Page(source, address) for source, addresses in ADDRESSES.items() for address in addresses]
    listed = {page.address for page in found} | {"/forex/transfer"}  # which redirects without its wallet
    for rule, endpoint in _routes(app):
        if "<" not in rule and rule not in listed:
            source = "staff" if rule.startswith("/admin") else "customers"
            found.append(Page(source, rule, is_signed_out=access_of(endpoint) is Audience.PUBLIC))
    return sorted(found, key=str)


def require_all_routes(app: Flask, paths: set[str]) -> None:
    covered = {app.url_map.bind("").match(path)[0] for path in paths}
    if missing := [rule for rule, endpoint in _routes(app) if endpoint not in covered]:
        raise RuntimeError(f"add an address for {', '.join(missing)} to {__name__}")


def _routes(app: Flask) -> list[tuple[str, str]]:
    return [
        (rule.rule, rule.endpoint)
        for rule in app.url_map.iter_rules()
        if "GET" in (rule.methods or ())
        and rule.endpoint not in NOT_PAGES
        and access_of(rule.endpoint) not in (Audience.ASSET, Audience.MACHINE, *Scope)
    ]
