"""A provider's list holds every payout of the account, whichever API or person made it."""

import pytest

from cashier.controls import pauses
from cashier.gateways.transport import JsonApi
from models.policy import Pause
from models.reviews import ReviewKind as Kind
from tests.support.withdrawals import approved, gateway, settle


@pytest.mark.parametrize("api", ["disbursements", "v2"])
@pytest.mark.parametrize("status", ["failed", "cancelled"])
def test_an_unpaid_payout_of_an_older_api_does_not_keep_money_paused(funded, reconciler, api, status):
    funded.sandbox.add_older_payout("RENT", 70_000, api=api, status=status)
    assert "The gap is covered" in reconciler.reconcile("--restored")
    assert (funded.all(Pause), funded.open_items()) == ([], [])


@pytest.mark.parametrize("api", ["disbursements", "v2"])
def test_a_paid_payout_of_an_older_api_is_reported(funded, reconciler, api):
    funded.sandbox.add_older_payout("RENT", 70_000, api=api, status="succeeded")
    reconciler.reconcile()
    assert reconciler.open_kinds() == [Kind.UNKNOWN_PAYOUT]


def test_a_voided_payout_is_final_and_refunded(funded, reconciler):
    funded.sandbox.set_payouts("hold")
    withdrawal = approved(funded)
    settle(funded)
    funded.sandbox.finish_payout(withdrawal.payout_id, "cancelled", webhooks="lost")
    assert [report.status for _, report in gateway("xendit").list_payouts(withdrawal.created_at)] == ["failed"]
    funded.run_until(lambda: withdrawal.refunded_at)
    reconciler.reconcile()
    assert funded.open_items() == []


BAD_ROWS = {
    "xendit": {"id": "txn_1", "product_id": "po-1", "status": "SUCCESS", "amount": "many", "reference_id": None},
    "midtrans": {"reference_no": "po-1", "type": "Payout", "created_at": None},
}


@pytest.fixture
def with_a_bad_row(provider, monkeypatch):
    call = JsonApi.call

    def call_and_add_a_row(api, method, *path, **options):
        reply = call(api, method, *path, **options)
        if (provider, path) == ("midtrans", ("statements",)):
            reply.body.insert(0, BAD_ROWS[provider])
        elif provider == "xendit" and (options.get("query") or {}).get("types") == "DISBURSEMENT":
            reply.body["data"].insert(0, BAD_ROWS[provider])
        return reply

    monkeypatch.setattr(JsonApi, "call", call_and_add_a_row)


def test_an_unreadable_row_is_reported_and_the_rest_are_checked(funded, provider, reconciler, with_a_bad_row):
    withdrawal = reconciler.pay_out(funded.withdraw(100))
    assert f"payouts {provider}: 2 checked, 0 put right, 1 for review" in reconciler.reconcile()
    assert [(item.evidence["payout_id"], item.evidence["why"]) for item in funded.open_items()] == [
        ("po-1", "unreadable")
    ]
    found = gateway(provider).find_payout(withdrawal.reference, withdrawal.payout_body, withdrawal.created_at)
    assert found.payout_id == withdrawal.payout_id


def test_after_a_restore_an_unreadable_row_that_may_be_kasirs_stops_payouts_alone(funded, reconciler, with_a_bad_row):
    assert "The gap is covered" in reconciler.reconcile("--restored")
    assert [pause.scope for pause in funded.all(Pause)] == [pauses.PAYOUTS]
