"""Every staff action says what one person can do with it, and does no more than it says."""

import pytest
from sqlalchemy import text

from admin.actions import ACTIONS
from cashier.proposals.kinds import KINDS
from models.base import db
from models.proposals import ProposalKind
from tests.guards.forms import every_form, submit

# What only a bounded action may change on one person's word.
MONEY = {
    "entries": "SELECT count(*) FROM entries",
    "operations": "SELECT count(*) FROM operations",
    "payments": "SELECT array_agg(state ORDER BY id) FROM payments",
    "approvals": "SELECT count(approved_at) FROM withdrawals",
    "destinations": "SELECT count(*) FROM destinations WHERE state = 'approved'",
    "results": "SELECT count(result) FROM investments",
    "rates": "SELECT count(*) FROM rates",
    "event endpoints": "SELECT array_agg(url ORDER BY id) FROM event_endpoints",
    "fixed rates": "SELECT sum(fixed_rate) FROM accounts",
    "sign-ins": "SELECT array_agg((email, tf_totp_secret IS NULL)::text ORDER BY id) FROM users",
    "confirmed proposals": "SELECT count(*) FROM proposals WHERE state = 'confirmed'",
}


def staff_actions(app):
    rules = (rule for rule in app.url_map.iter_rules() if rule.rule.startswith("/admin"))
    return {rule.endpoint for rule in rules if rule.methods - {"GET", "HEAD", "OPTIONS"}}


def money():
    db.session.rollback()
    return {name: db.session.scalar(text(query)) for name, query in MONEY.items()}


def test_every_staff_action_is_declared(app):
    assert staff_actions(app) == set(ACTIONS), "give each staff action its line in admin/actions.py"


def test_every_kind_of_proposal_can_be_confirmed_and_belongs_to_an_action():
    proposed = {kind for name, action in ACTIONS.items() if name != "proposals.confirm" for kind in action.proposals}
    assert proposed == set(KINDS) == set(ProposalKind)


@pytest.mark.slow
def test_one_administrator_moves_money_only_by_an_action_that_is_declared_bounded(scene, sender):
    readers = {scene.reader_of(address) for address in scene.addresses()}
    senders = {user: sender(user) for user in readers}
    alone = sender(scene.world.staff)  # who made every proposal that waits
    scene.save()
    before, changed = money(), {}
    for form in every_form(scene, senders):
        if form.method == "POST" and form.endpoint in ACTIONS:
            submit({form.user: alone}, form)
            changed.setdefault(form.endpoint, set()).update(
                name for name, now in money().items() if now != before[name]
            )
            scene.restore()

    assert changed.keys() == ACTIONS.keys()
    assert {endpoint: what for endpoint, what in changed.items() if what and not ACTIONS[endpoint].bound} == {}
    # The control: these forms were filled in well enough to move money.
    assert {"approvals", "entries"} <= changed["admin_withdrawals.act"] | changed["admin_deposits.reverse"]
