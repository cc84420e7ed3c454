"""The outbox's job."""

from cashier.mail import delivery
from jobs.registry import job


@job("mail")
def send_mail() -> bool:
    return delivery.send_due()
