"""What a movement is called on a page."""

from flask_babel import gettext as _
from flask_babel import lazy_pgettext, pgettext

from cashier.bank_transfers import labels as bank_transfer_labels
from cashier.core.money import IDR, Money, rupiah
from cashier.deposits.labels import method_label
from cashier.history.movement_types import Kind, Movement, Status
from cashier.wallets.labels import name_of

_IN, _OUT, _BACK, _ACROSS = "arrow-down-left", "arrow-up-right", "arrow-counterclockwise", "arrow-left-right"
KINDS = {
    Kind.DEPOSIT: (lazy_pgettext("movement", "Deposit"), _IN),
    Kind.BANK_TRANSFER: (lazy_pgettext("method", "Bank transfer"), "bank"),
    Kind.CRYPTO_DEPOSIT: (lazy_pgettext("movement", "Deposit"), _IN),
    Kind.PAYMENT: (lazy_pgettext("movement", "Payment"), "cash"),
    Kind.PAYMENT_REFUND: (lazy_pgettext("movement", "Payment refund"), _BACK),
    Kind.REVERSAL: (lazy_pgettext("movement", "Deposit taken back"), _BACK),
    Kind.PARTIAL_REFUND: (lazy_pgettext("movement", "Part of a deposit taken back"), _BACK),
    Kind.WITHDRAWAL: (lazy_pgettext("movement", "Withdrawal"), _OUT),
    Kind.WITHDRAWAL_REFUND: (lazy_pgettext("movement", "Withdrawal refund"), _BACK),
    Kind.TO_WALLET: (lazy_pgettext("movement", "Account to wallet"), _ACROSS),
    Kind.FROM_WALLET: (lazy_pgettext("movement", "Wallet to account"), _ACROSS),
    Kind.INVESTMENT: (lazy_pgettext("movement", "Investment"), "graph-up-arrow"),
    Kind.INVESTMENT_RETURN: (lazy_pgettext("movement", "Investment paid back"), "graph-up-arrow"),
    Kind.ADJUSTMENT: (lazy_pgettext("movement", "Adjustment"), "plus-slash-minus"),
    Kind.CORRECTION: (lazy_pgettext("movement", "Correction"), "plus-slash-minus"),
}
_NOT_CREDITED = lazy_pgettext("movement", "Not credited"), "neutral"
_CREDITED = lazy_pgettext("deposit", "Credited"), "success"
_PAID = lazy_pgettext("movement", "Paid"), "success"
_AWAITING_APPROVAL = lazy_pgettext("withdrawal", "Awaiting approval"), "warning"
_OWED = lazy_pgettext("movement", "Owed"), "warning"
STATUSES = {
    Status.WAITING: (lazy_pgettext("deposit", "Waiting for payment"), "warning"),
    Status.IN_REVIEW: (lazy_pgettext("deposit", "Being checked"), "warning"),
    Status.PENDING: (lazy_pgettext("movement", "In progress"), "info"),
    Status.ACTIVE: (lazy_pgettext("investment", "Active"), "info"),
    Status.COMPLETED: (lazy_pgettext("transfer", "Completed"), "success"),
    Status.EXPIRED: (lazy_pgettext("deposit", "Expired"), "neutral"),
    Status.CANCELLED: (lazy_pgettext("withdrawal", "Cancelled"), "neutral"),
    Status.REJECTED: (lazy_pgettext("withdrawal", "Rejected"), "danger"),
    Status.FAILED: (lazy_pgettext("withdrawal", "Failed"), "danger"),
    Status.RETURNED: (lazy_pgettext("withdrawal", "Returned"), "danger"),
    Status.REVERSED: (lazy_pgettext("deposit", "Reversed"), "danger"),
    Status.REFUNDED: _NOT_CREDITED,
    Status.WRITTEN_OFF: (lazy_pgettext("movement", "Waived"), "neutral"),
    Status.REASSIGNED: _NOT_CREDITED,
    Status.REPLACED: _CREDITED,
}
# Where a kind has a more exact word.
_OWN_WORDS = {
    (Kind.DEPOSIT, Status.COMPLETED): _CREDITED,
    (Kind.CRYPTO_DEPOSIT, Status.COMPLETED): _CREDITED,
    (Kind.DEPOSIT, Status.FAILED): (lazy_pgettext("deposit", "Not started"), "neutral"),
    (Kind.BANK_TRANSFER, Status.REJECTED): (lazy_pgettext("transfer", "Not received"), "danger"),
    (Kind.CRYPTO_DEPOSIT, Status.REJECTED): (lazy_pgettext("transfer", "Not received"), "danger"),
    (Kind.PAYMENT, Status.WRITTEN_OFF): _NOT_CREDITED,
    (Kind.PAYMENT_REFUND, Status.COMPLETED): _PAID,
    (Kind.PAYMENT_REFUND, Status.IN_REVIEW): _AWAITING_APPROVAL,
    (Kind.WITHDRAWAL, Status.COMPLETED): _PAID,
    (Kind.WITHDRAWAL, Status.IN_REVIEW): _AWAITING_APPROVAL,
    (Kind.TO_WALLET, Status.IN_REVIEW): _AWAITING_APPROVAL,
    (Kind.REVERSAL, Status.PENDING): _OWED,
    (Kind.PARTIAL_REFUND, Status.PENDING): _OWED,
}
_PAID_IN = (Kind.DEPOSIT, Kind.BANK_TRANSFER, Kind.CRYPTO_DEPOSIT)


def title(movement: Movement) -> str:
    if movement.kind is Kind.CRYPTO_DEPOSIT:
        return bank_transfer_labels.title(f"SPOT {movement.amount.currency}")
    name = str(KINDS[movement.kind][0])
    return f"{name} · {method_label(movement.method)}" if movement.method else name


def symbol(movement: Movement) -> str:
    return KINDS[movement.kind][1]


def status(movement: Movement) -> tuple[str, str]:
    """Return the status's words and tone."""
    words, tone = _OWN_WORDS.get((movement.kind, movement.status)) or STATUSES[movement.status]
    return str(words), tone


def _arrives_in_own_account(movement: Movement) -> bool:
    return movement.to_account is not None and (movement.is_open or movement.status is Status.COMPLETED)


def amount(movement: Movement) -> str:
    """Return the amount, with a sign only where money enters or leaves the customer's balances."""
    money = movement.amount
    if _arrives_in_own_account(movement) and movement.fee:
        return str(Money(-money.amount - movement.fee.amount, money.currency))
    if movement.moved_nothing:
        return str(Money(abs(money.amount), money.currency))
    return f"+{money}" if money.amount > 0 and movement.changes else str(money)


def accounts(movement: Movement) -> str:
    return " → ".join(name_of(account) for account in (movement.account, movement.to_account) if account)


def note(movement: Movement) -> str:
    """Return the line that says what the amount alone does not: the rupiah, the fee, or where the money went."""
    if movement.moved_nothing:
        return _nothing_moved(movement)
    parts = []
    if movement.kind is Kind.PAYMENT:
        parts.append(_payment_outcome(movement))
    elif movement.paid_idr and movement.amount != rupiah(movement.paid_idr):
        parts.append(_("You paid %(amount)s", amount=rupiah(movement.paid_idr)))
    if movement.returned_idr:
        parts.append(_("The provider refunded %(amount)s", amount=rupiah(movement.returned_idr)))
    if movement.payout_idr and movement.amount.currency != IDR:
        parts.append(_("Payout of %(amount)s", amount=rupiah(movement.payout_idr)))
    if (fee := movement.fee) and fee.amount:
        on_top = _arrives_in_own_account(movement)
        parts.append(_("Plus a fee of %(fee)s", fee=fee) if on_top else _("Includes a fee of %(fee)s", fee=fee))
    if movement.related_reference not in (None, movement.reference):
        parts.append(_("For %(reference)s", reference=movement.related_reference))
    return " · ".join(filter(None, parts))


def _nothing_moved(movement: Movement) -> str:
    if movement.kind is Kind.PAYMENT_REFUND:
        return str(_("Not sent. We are checking the payment again"))
    if movement.changes:
        return str(_("The money is back in your wallet"))
    if movement.kind in _PAID_IN or movement.kind is Kind.PAYMENT or movement.amount.amount > 0:
        return str(_("Nothing was credited"))
    return str(_("Nothing was debited"))


def _payment_outcome(payment: Movement) -> str:
    outcomes = {
        Status.REFUNDED: pgettext("payment", "Set aside for a refund"),
        Status.REVERSED: pgettext("payment", "The provider or bank took it back"),
        Status.REASSIGNED: pgettext("payment", "Credited to another customer"),
        Status.WRITTEN_OFF: pgettext("payment", "Neither credited nor refunded"),
    }
    return str(outcomes.get(payment.status, ""))
