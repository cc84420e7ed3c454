"""Who is meant to reach each route. It is written by hand, and reads nothing from the views."""

import re

from models.users import StaffRole

STAFF = [StaffRole.SUPPORT, StaffRole.OPERATIONS, StaffRole.FINANCE, StaffRole.ADMINISTRATOR]
CUSTOMERS = ["owner", "stranger"]

# No person is asked for: these check a token or signature of their own, or are the same for everyone.
MACHINES = "GET /healthz, GET /metrics"  # webhooks are no Flask route, and have tests of their own
ASSETS = "GET /static/*, GET /bootstrap/static/*, GET /brand.css, GET /brand/logo"
NOT_OFFERED = "POST /tf-setup/*, BOTH /tf-rescue, BOTH /tf-select"
EVERYONE = """
    GET /api/v1/openapi.json, GET /api/v1/docs,
    GET /legal/*,
    GET /, POST /language, BOTH /login, POST /logout, BOTH /register, BOTH /confirm, BOTH /confirm/*, BOTH /reset,
    BOTH /reset/*, GET /change-email/*, BOTH /tf-setup, BOTH /tf-validate, BOTH /mf-recovery, GET /enter/*
"""
SIGNED_IN = "GET /profile, BOTH /verify, BOTH /change, BOTH /change-email, BOTH /mf-recovery-codes"
ANY_CUSTOMER = """
    GET /profile/data, POST /profile/data/download, POST /profile/data/consent,
    GET /forex/dashboard, GET /forex/history, GET /forex/statement, GET /forex/wallet, GET /forex/investments,
    BOTH /forex/bank-transfer, BOTH /forex/deposit, BOTH /forex/deposit/fixed, BOTH /forex/destinations,
    BOTH /forex/investments/plans/*, BOTH /forex/transfer, BOTH /forex/verification, BOTH /forex/withdraw
"""
OWNER = """
    GET /forex/trade/*, BOTH /forex/trade/*/password, BOTH /forex/bank-transfer/*, POST /forex/bank-transfer/*/cancel,
    GET /forex/deposit/*, GET /forex/deposit/*/qris.png, GET /forex/deposit/fixed/*, POST /forex/destinations/*/proof,
    POST /forex/destinations/*/remove, GET /forex/investments/*, POST /forex/investments/*/cancel,
    GET /forex/history/*, GET /forex/transfer/*, GET /forex/withdraw/*, POST /forex/withdraw/*/cancel
"""

# What a session from a sign-in link may do. Everywhere else it counts as signed out.
BY_LINK = """
    GET /, GET /forex/dashboard, GET /forex/trade/*, GET /forex/history, GET /forex/statement, GET /forex/wallet,
    GET /forex/transfer/*, GET /forex/investments, GET /forex/investments/*, GET /forex/withdraw/*,
    GET /forex/history/*,
    BOTH /forex/deposit, BOTH /forex/deposit/fixed, GET /forex/deposit/*, GET /forex/deposit/*/qris.png,
    GET /forex/deposit/fixed/*, BOTH /forex/bank-transfer, BOTH /forex/bank-transfer/*,
    POST /forex/bank-transfer/*/cancel
"""

# Under /admin. Each role also has the rights of those before it.
SUPPORT = """
    GET /client-money, GET /client-money/closes/*, GET /client-money/closes/*/logins, GET /client-money/figures/*,
    GET /client-money/dealer-deals,
    GET , GET /days, GET /search, GET /audit, GET /customers, GET /customers/*, GET /movements/*, GET /deposits,
    GET /restored-withdrawals, GET /restored-withdrawals/*,
    GET /withdrawals, GET /withdrawals/*, GET /bank-transfers, GET /bank-transfers/*, GET /destinations,
    GET /destinations/*, GET /verifications, GET /verifications/*, GET /review, GET /review/*, GET /adjustments,
    GET /investments, GET /investments/*, GET /investments/results/*, GET /reconciliation, GET /reconciliation/*,
    GET /forex/account, GET /forex/account/*, GET /forex/pool, GET /switches, GET /settings, GET /settings/rates,
    GET /guides, GET /guides/*,
    GET /proposals, GET /credits, GET /credits/*,
    GET /events, GET /events/*, GET /events/deliveries/*,
    GET /bank, GET /bank/*, GET /bank/statements/*, GET /bank/lines/*
"""
OPERATIONS = """
    GET /settings/api-keys, POST /settings/api-keys/*/revoke, POST /credits, POST /credits/*/decline,
    BOTH /customers/*/identity, GET /customers/*/closing, POST /customers/*/closing/*,
    POST /events/*/switch-off, POST /events/*/replay, POST /events/deliveries/*/replay,
    POST /destinations/*/reopen,
    POST /client-money/dealer-deals/rules/*/end,
    POST /alarms/*/acknowledge, POST /customers/*, POST /movements/*, POST /ask-provider/*, GET /customers/*/access,
    POST /customers/*/access/second-factor, POST /customers/*/access/email, POST /customers/*/access/level,
    GET /verifications/*/*, POST /verifications/*/approve, POST /verifications/*/reject, GET /destinations/*/proof,
    POST /destinations/*/approve, POST /destinations/*/reject, GET /bank-transfers/*/proof, BOTH /forex/account/new,
    BOTH /forex/account/*/adjust, BOTH /forex/account/*/rate, POST /forex/account/*/unbind,
    POST /forex/account/*/keep-login, POST /forex/account/*/remove-login, POST /forex/account/*/accept-group,
    POST /forex/account/*/new-password,
    POST /forex/account/status, POST /forex/account/*, POST /forex/account/*/delete, POST /forex/account/*/check,
    POST /forex/pool, POST /forex/pool/import/*, POST /forex/pool/check, POST /adjustments/*/decline,
    POST /reconciliation/run, POST /switches/pause, POST /switches/pause-customer, POST /proposals/decline
"""
FINANCE = """
    POST /credits/*/propose, POST /credits/*/confirm,
    GET /clients/import/*, GET /clients/import/*/list,
    POST /client-money/closes/*/sign-off, GET /client-money/closes/*/export.*, BOTH /client-money/opening, GET /income,
    POST /client-money/dealer-deals/explain, POST /client-money/dealer-deals/rules, GET /months, POST /months/close,
    BOTH /months/codes,
    POST /restored-withdrawals, POST /restored-withdrawals/*,
    POST /withdrawals, POST /withdrawals/*/*, BOTH /deposits/*/reverse, POST /review/*/*, POST /review/*/proposals/*/*,
    POST /bank-transfers/*, POST /bank-transfers/*/reject, POST /bank-transfers/records/*/*, POST /investments/*,
    POST /investments/*/cancel, POST /investments/*/acknowledge, BOTH /investments/plans/*/results,
    POST /investments/results/*/*, POST /adjustments/*/confirm, POST /forex/account/*/keeper, GET /exports,
    POST /reconciliation/upload, POST /settings/rates/override, POST /settings/rates/override/end,
    POST /switches/resume, POST /proposals/confirm,
    BOTH /bank/new, POST /bank/*, POST /bank/rules/*/remove, POST /bank/statements, POST /bank/statements/*/*,
    POST /bank/lines/*/*, POST /bank/lines/proposals/*/*
"""
ADMINISTRATOR = """
    POST /settings/api-keys,
    BOTH /settings/legal, BOTH /settings/legal/*,
    BOTH /events/new, BOTH /events/*/edit,
    GET /setup, BOTH /staff, BOTH /staff/*, POST /staff/*/deactivate, POST /staff/*/reactivate, POST /staff/*/invite,
    BOTH /investments/plans/new, BOTH /investments/plans/*, BOTH /settings/brand, BOTH /settings/brand/logo,
    POST /settings/brand/logo/remove, BOTH /settings/policy, BOTH /settings/providers, BOTH /settings/denominations,
    BOTH /settings/denominations/*, GET /settings/levels, BOTH /settings/levels/new, BOTH /settings/levels/*,
    GET /settings/servers, BOTH /settings/servers/new, BOTH /settings/servers/*, BOTH /settings/servers/*/groups/new,
    BOTH /settings/servers/*/groups/*, POST /settings/servers/*/groups/*/remove, BOTH /clients/import,
    POST /clients/import/*, POST /clients/invite
"""


def routes(listing, prefix=""):
    entries = [entry.strip().partition(" ") for entry in listing.split(",")]
    return {
        f"{method} {prefix}{path}"
        for methods, _, path in entries
        for method in (("GET", "POST") if methods == "BOTH" else (methods,))
    }


def route_of(address):
    return f"{address.method} {re.sub('<[^>]+>', '*', address.rule)}"


ALLOWED = {
    route: visitors
    for listed, visitors in [
        *(
            (routes(listing), ["anonymous", *CUSTOMERS, *STAFF])
            for listing in (MACHINES, ASSETS, NOT_OFFERED, EVERYONE)
        ),
        (routes(SIGNED_IN), [*CUSTOMERS, *STAFF]),
        (routes(ANY_CUSTOMER), CUSTOMERS),
        (routes(OWNER), ["owner"]),
        *(
            (routes(listing, "/admin"), STAFF[rank:])
            for rank, listing in enumerate((SUPPORT, OPERATIONS, FINANCE, ADMINISTRATOR))
        ),
    ]
    for route in listed
}
