"""Changing the one row of policy: the brand, the terms of deposits and withdrawals, and the order of providers."""

import hashlib

from flask_babel import gettext as _

from cashier.configuration import edits, pause_scopes
from cashier.configuration.edits import Change, Edit
from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.db.transactions import transaction
from cashier.providers.routing import PAYOUT, gateways
from cashier.rates import lone_overrides
from cashier.rates.plausibility import USD
from models.policy import Policy
from models.users import User

LEAST_MINIMUM_DEPOSIT_IDR = 1_000


def _lock() -> Policy:
    return edits.locked(Policy, Policy.id == 1)


def save_brand(edit: Edit) -> None:
    with transaction():
        edits.apply(_lock(), edit, "brand")


def save_logo(image: bytes | None, by: User) -> None:
    """Store the brand's logo, or remove it if `image` is None."""
    with transaction():
        row, new_digest = _lock(), hashlib.sha256(image).hexdigest()[:16] if image else None
        if new_digest != row.brand_logo_digest:
            edits.record("brand", by, {"logo": row.brand_logo_digest}, {"logo": new_digest})
            row.brand_logo, row.brand_logo_digest = image, new_digest


def change_terms(edit: Edit) -> Change:
    row = _lock()
    change = edits.apply(row, edit, "policy")
    if row.minimum_deposit_idr < LEAST_MINIMUM_DEPOSIT_IDR:
        message = _("This must be at least %(amount)s.", amount=rupiah(LEAST_MINIMUM_DEPOSIT_IDR))
        raise Refused(message, "minimum_deposit_idr")
    if row.maximum_deposit_idr < row.minimum_deposit_idr:
        raise Refused(_("The largest deposit cannot be below the smallest."), "maximum_deposit_idr")
    lone_overrides.end_out_of_range(USD)
    return change


def provider_orders() -> dict[str, list[str]]:
    """Return the configured providers for each method and for payouts, in the order that staff chose."""
    able = {
        method: [name for name, g in gateways().items() if method in g.methods]
        for method in pause_scopes.provider_methods()
    }
    able[PAYOUT] = [name for name, gateway in gateways().items() if gateway.payout_banks]
    chosen = policy().provider_order
    return {purpose: sorted(names, key=[*chosen.get(purpose, []), *names].index) for purpose, names in able.items()}


def save_provider_orders(edit: Edit) -> None:
    with transaction():
        row = _lock()
        current = provider_orders()
        if changes := edits.changes_in(edit, current):
            row.provider_order = row.provider_order | changes
            edits.record("provider order", edit.by, current, changes)
