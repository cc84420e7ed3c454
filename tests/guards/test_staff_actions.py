"""Every staff action says what one person can do with it, and does no more than it says."""

import pytest
from flask import message_flashed
from sqlalchemy import text

from admin.actions import ACTIONS
from cashier.proposals.kinds import KINDS
from models.base import db
from models.proposals import ProposalKind
from tests.guards.forms import every_form, submit
from tests.support.scene import table_digests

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


@pytest.mark.slow
def test_a_staff_form_reports_success_exactly_when_it_changed_something(app, scene, sender):
    """Each form is sent twice, as from a page that was left open."""
    senders = {user: sender(user) for user in {scene.reader_of(address) for address in scene.addresses()}}
    scene.save()
    notices, faults, repeats = [], [], 0
    with message_flashed.connected_to(lambda _app, **notice: notices.append(notice), app):
        for form in every_form(scene, senders):
            if form.method == "POST" and form.endpoint in ACTIONS:
                for attempt in (1, 2):
                    before = table_digests("due_at")
                    notices.clear()
                    submit(senders, form)
                    has_changed = table_digests("due_at") != before
                    claims = any(notice["category"] == "success" for notice in notices)
                    denies = any("had been done already" in notice["message"] for notice in notices)
                    repeats += denies
                    if denies if has_changed else claims:
                        faults.append((form.endpoint, attempt, list(notices)))
                scene.restore()
    assert faults == []
    assert repeats > 10  # the control: many repeats did get as far as their use case
