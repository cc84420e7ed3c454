"""What an investment's states are called on a page."""

from flask_babel import pgettext

from cashier.core.times import now
from models.investments import Investment
from models.investments import InvestmentState as State


def status(investment: Investment) -> tuple[str, str]:
    if investment.state is State.ACTIVE and investment.matures_at and investment.matures_at <= now():
        return pgettext("investment", "Matured"), "warning"
    return {
        State.REQUESTED: (pgettext("investment", "Starting"), "info"),
        State.FAILED: (pgettext("investment", "Not started"), "neutral"),
        State.ACTIVE: (pgettext("investment", "Active"), "info"),
        State.PAYING: (pgettext("investment", "Paying out"), "info"),
        State.COMPLETED: (pgettext("investment", "Completed"), "success"),
        State.REFUNDING: (pgettext("investment", "Refunding"), "info"),
        State.CANCELLED: (pgettext("investment", "Cancelled"), "neutral"),
    }[investment.state]
