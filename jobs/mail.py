"""The outbox's job."""

from cashier.mail import delivery
from jobs.registry import job


@job("mail")
def send_mail() -> bool:
    """Send the mail that is due, such as a deposit's receipt."""
    return delivery.send_due()
