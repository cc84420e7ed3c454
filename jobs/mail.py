"""The outbox's job."""

from cashier import mail_sending
from jobs.registry import job


@job("mail")
def send_mail() -> bool:
    return mail_sending.send_due()
