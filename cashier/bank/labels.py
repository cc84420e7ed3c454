"""What bank accounts, statements, lines and the decisions about them are called on a page."""

from flask_babel import gettext as _
from flask_babel import pgettext

from cashier.bank.counterparts import Counterpart
from cashier.core.money import rupiah
from cashier.parsing.banks import BANKS
from models.bank import BankAccount, HouseClass, LineState, Statement, StatementLine, StatementState
from models.payments import PaymentState


def account_name(account: BankAccount) -> str:
    return f"{BANKS[account.bank].label} {account.number}"


def side(*, is_credit: bool) -> str:
    return str(pgettext("bank line", "Money in") if is_credit else pgettext("bank line", "Money out"))


def house_class(name: HouseClass) -> str:
    return str(
        {
            HouseClass.CHARGES: _("Bank charges"),
            HouseClass.INTEREST: _("Bank interest"),
            HouseClass.TAX: _("Tax paid through the bank"),
            HouseClass.MARGIN: _("Clearing-house margin"),
            HouseClass.OWN_MONEY: _("The broker's own money, paid in or taken out"),
            HouseClass.PROVIDER_BILL: _("A provider's monthly bill"),
            HouseClass.BETWEEN_ACCOUNTS: _("A move between the broker's accounts in Kasir"),
        }[name]
    )


def line_status(line: StatementLine) -> tuple[str, str]:
    return status(line.state, line.payment.state if line.payment else None, line.house_class, line.counterpart)


def status(
    state: LineState, payment_state: PaymentState | None, its_class: HouseClass | None, counterpart_key: str | None
) -> tuple[str, str]:
    """Return the words and the tone of what a line is now."""
    if state is LineState.HOUSE and its_class:
        return house_class(its_class), "neutral"
    if state is LineState.PAYMENT and payment_state:
        return {
            PaymentState.SUSPENSE: (pgettext("bank line", "In suspense"), "warning"),
            PaymentState.PLACED: (pgettext("bank line", "A customer's deposit"), "success"),
            PaymentState.REFUNDED: (pgettext("bank line", "Refund requested"), "neutral"),
            PaymentState.WRITTEN_OFF: (pgettext("bank line", "Written off"), "neutral"),
        }.get(payment_state, (pgettext("bank line", "Reversed"), "neutral"))
    return {
        LineState.EARLY: (pgettext("bank line", "Before the start day"), "neutral"),
        LineState.NEW: (pgettext("bank line", "Being booked"), "info"),
        LineState.DOUBTED: (pgettext("bank line", "May be a repeat"), "warning"),
        LineState.UNEXPLAINED: (pgettext("bank line", "Unexplained"), "warning"),
        LineState.MATCHED: (_counterpart_kind(str(counterpart_key).partition(":")[0]), "success"),
        LineState.RETURNED: (pgettext("bank line", "For return to its sender"), "neutral"),
        LineState.VOID: (pgettext("bank line", "Not counted"), "neutral"),
    }[state]


def statement_status(statement: Statement) -> tuple[str, str]:
    return {
        StatementState.WAITING: (pgettext("statement", "Waiting for a second person"), "warning"),
        StatementState.CONFIRMED: (pgettext("statement", "Confirmed"), "success"),
        StatementState.DECLINED: (pgettext("statement", "Declined"), "neutral"),
        StatementState.COMPARED: (pgettext("statement", "Nothing to add"), "neutral"),
    }[statement.state]


def _counterpart_kind(kind: str) -> str:
    return str(
        {
            "transfer": _("Transfer recorded by hand"),
            "payout": _("Payout by hand"),
            "payout_return": _("Payout that came back"),
            "sweep": _("Sweep from a provider"),
            "top_up": _("Top-up of a provider"),
            "return": _("Return to a sender"),
        }.get(kind, "")
    )


def counterpart(found: Counterpart) -> str:
    parts = (_counterpart_kind(found.kind), found.reference, found.name, f"{found.day:%d/%m/%Y}")
    return " · ".join((*filter(None, parts), str(rupiah(abs(found.amount)))))


def action(name: str) -> tuple[str, str]:
    """Return a decision's name, and what it does."""
    return {
        "credit_request": (
            _("Credit it to a transfer request"),
            _("The request's customer gets the whole amount. Make sure that the money is their own."),
        ),
        "return": (
            _("Return it to the sender"),
            _(
                "It leaves suspense, so nobody can credit it. Then make the transfer at the bank, with this line's "
                "reference in the note. Kasir matches the debit."
            ),
        ),
        "link": (
            _("Match it to a booked movement"),
            _("For money that Kasir has booked already. Nobody is credited or debited again."),
        ),
        "classify": (
            _("Classify it as the broker's own item"),
            _("For a line that is no customer's money."),
        ),
        "same_line": (
            _("It is the same line"),
            _("The bank only changed its date. The earlier line stays booked, and this one is not counted."),
        ),
        "separate": (_("It is separate money"), _("It is booked as a line of its own.")),
        "reopen": (_("Undo this"), _("The line waits for staff again: a credit in suspense, a debit as unexplained.")),
        "reverse": (
            _("Reverse the line"),
            _("Only if the bank confirms that it took the line back. A credit is taken back from the customer."),
        ),
    }[name]
