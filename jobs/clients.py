"""The jobs that import customers and invite them."""

from cashier.client_import import early_payments, importing, invitations
from jobs.registry import job


@job(importing.JOB, every_seconds=15, timeout_seconds=900)
def import_clients() -> bool:
    return importing.work()


@job("early_payments", every_seconds=60)
def place_early_payments() -> bool:
    return early_payments.place_waiting()


@job(invitations.JOB)
def invite_clients() -> None:
    invitations.feed_outbox()
