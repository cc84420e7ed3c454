"""Each kind of review item in plain words: what it is, and what it means."""

from flask_babel import lazy_gettext as _l

from models.reviews import ReviewKind as Kind

_WORDS = {
    Kind.LATE_PAYMENT: (
        _l("Paid late"),
        _l("The provider took this payment after the order had expired, so it was not credited by itself."),
    ),
    Kind.SHORT_PAYMENT: (_l("Paid too little"), _l("The customer paid less than the deposit asked for.")),
    Kind.OVER_PAYMENT: (_l("Paid too much"), _l("The customer paid more than the deposit asked for.")),
    Kind.SECOND_PAYMENT: (
        _l("Paid a second time"),
        _l("This deposit had been paid already. This is separate money, which has not been credited."),
    ),
    Kind.UNKNOWN_REFERENCE: (
        _l("Payment to an unknown reference"),
        _l("The provider received this money under a reference that Kasir does not know. Find out whose it is."),
    ),
    Kind.ABANDONED_ORDER: (
        _l("Payment to an abandoned order"),
        _l("Kasir had given up on this provider's order and never showed it, yet it was paid."),
    ),
    Kind.OTHER_BINDING: (
        _l("The account changed before the money came"),
        _l("Its denomination, rate mode or owner is no longer the one ordered, or the virtual account is closed."),
    ),
    Kind.ACCOUNT_STOPPED: (
        _l("Payment to a stopped account"),
        _l("The account was deactivated or under review when this was paid. Credit it afterwards, or refund it."),
    ),
    Kind.TOO_SMALL: (_l("Too small to credit"), _l("A payment under Rp 1,000 is not converted by itself.")),
    Kind.DEPOSIT_REVERSED: (
        _l("Money of a reversed deposit"),
        _l("Staff reversed this deposit. The provider still has the rupiah: refund them, or place them elsewhere."),
    ),
    Kind.REFUND_UNDONE: (
        _l("A refund did not go through"),
        _l("The refund of this payment was rejected, failed or came back, so the money is in suspense again."),
    ),
    Kind.REVERSAL_UNDONE: (
        _l("Money of an undone reversal"),
        _l("The provider has this payment after all. Kasir could not credit it again by itself, so it is in suspense."),
    ),
    Kind.UNREQUESTED_TRANSFER: (
        _l("Transfer with no request"),
        _l("This money reached the bank account, and neither its amount nor its note belongs to a transfer request."),
    ),
    Kind.UNNAMED_SENDER: (
        _l("The sender is not shown"),
        _l("The bank does not say who sent this, as with cash or an ATM. A name in the note proves nothing."),
    ),
    Kind.THIRD_PARTY: (
        _l("Sent under another name"),
        _l("It points to a transfer request, but the sender's name is not that customer's verified name."),
    ),
    Kind.CLOSED_REQUEST: (
        _l("Transfer for a closed request"),
        _l("The customer sent this after their request had expired, or had been cancelled or rejected."),
    ),
    Kind.MATCHED_TRANSFER: (
        _l("Transfer ready to credit"),
        _l("The amount and the name fit a request. Automatic crediting is off, or the request has no unique code."),
    ),
    Kind.UNEXPLAINED_DEBIT: (
        _l("Unexplained debit at the bank"),
        _l("Money left the bank account, and no payout by hand, top-up or rule explains it."),
    ),
    Kind.MAYBE_RECORDED_BY_HAND: (
        _l("Perhaps recorded by hand already"),
        _l("Staff recorded a transfer of this amount at about this time. If this is it, it is credited already."),
    ),
    Kind.LINE_IN_DOUBT: (
        _l("A statement line may be a repeat"),
        _l("The bank's statements disagree about this line or its date. It is not booked until staff decide."),
    ),
    Kind.LINE_VANISHED: (
        _l("A line has left the statement"),
        _l("Kasir booked this line, and a later statement of the same day does not have it. Ask the bank."),
    ),
    Kind.NOT_ON_STATEMENT: (
        _l("Not on the bank statement"),
        _l("After two working days, no line shows this transfer. Upload any missing days, or find where it went."),
    ),
    Kind.STATEMENT_DIFFERS: (
        _l("A statement file differs from the feed"),
        _l("Kasir keeps the feed's lines. The file may have been changed, or the feed may be wrong. Ask the bank."),
    ),
    Kind.OPERATION_REFUSED: (
        _l("Refused by MT5"),
        _l(
            "Nothing was booked, and the customer is still owed it. Fix the cause and retry, or attach a dealer's deal."
        ),
    ),
    Kind.OPERATION_AMBIGUOUS: (
        _l("A similar deal is in MT5"),
        _l(
            "A deal carries this movement's mark with another amount, type or reference. Kasir sends nothing "
            "while it is there. Attach it if it is right; otherwise have a dealer correct or delete it."
        ),
    ),
    Kind.DEBT_UNCOLLECTED: (
        _l("A debt could not be collected"),
        _l(
            "A deposit was reversed, and the account could not cover it. "
            "The customer cannot withdraw until it is settled."
        ),
    ),
    Kind.WRONG_FIXED_RATE: (
        _l("Wrong fixed rate"),
        _l("Money would convert at a wrong rate, so this account's deposits and withdrawals wait until it is right."),
    ),
    Kind.GROUP_CHANGED: (
        _l("Login moved to another group"),
        _l(
            "The login was moved to a group with another currency or multiplier, or one that is not configured. "
            "A deal there would be for a wrong amount, so this account's deposits and withdrawals wait."
        ),
    ),
    Kind.LOGIN_UNCONFIRMED: (
        _l("Login may be another person's"),
        _l("Kasir moves no money to or from this login until two people confirm that it is the customer's."),
    ),
    Kind.LOGIN_REUSED: (
        _l("Login had another owner"),
        _l("A former owner may still know this login's password, and could trade with its money."),
    ),
    Kind.PAYOUT_IN_DOUBT: (
        _l("Payout in doubt"),
        _l(
            "Kasir cannot tell whether the bank paid, and will neither resend nor refund. "
            "Ask the provider, then decide."
        ),
    ),
    Kind.PAID_AFTER_REFUND: (
        _l("Paid after it was refunded"),
        _l("The provider now reports this payout as paid, and the customer has had the refund too."),
    ),
    Kind.UNKNOWN_PAYOUT: (
        _l("Payout that Kasir does not know"),
        _l("Money left the provider's balance with no matching withdrawal here."),
    ),
    Kind.MAYBE_PAID_BY_HAND: (
        _l("Perhaps paid by hand before the restore"),
        _l(
            "The database was restored, and a payout by hand made after the backup would be forgotten. "
            "This withdrawal is neither paid nor refunded until two people have checked the bank statement."
        ),
    ),
    Kind.DUPLICATE_DEAL: (_l("Deal booked twice"), _l("MT5 holds a second deal for a movement that was done already.")),
    Kind.MISSING_DEAL: (
        _l("Deal missing from MT5"),
        _l(
            "Kasir has a ticket for this movement, and MT5's history no longer shows that deal as it was booked. "
            "Deleting a deal can leave its money on the login: Kasir checks the balance before it corrects anything."
        ),
    ),
    Kind.STRAY_DEAL: (
        _l("Deal without a finished movement"),
        _l("A deal in MT5 carries Kasir's prefix, but its movement is absent here or did not go through."),
    ),
    Kind.REVERSED_AFTER_USE: (
        _l("Reversed after a refund or write-off"),
        _l(
            "The provider took back all or part of a payment that had left suspense. "
            "The loss is booked; reject its refund if unsent."
        ),
    ),
    Kind.AMOUNT_DIFFERS: (_l("Amounts differ"), _l("The provider's report shows another amount than Kasir recorded.")),
    Kind.MISSING_AT_PROVIDER: (
        _l("Missing from the provider's report"),
        _l("Kasir recorded this, and the report for the same period does not list it."),
    ),
    Kind.MISSING_IN_KASIR: (
        _l("In the report, but not confirmed"),
        _l(
            "The provider's report or list has this row, but the provider did not confirm it when Kasir asked. "
            "No customer's money has moved."
        ),
    ),
    Kind.UNEXPLAINED_LINE: (
        _l("Unexplained line in a report"),
        _l("The provider's balance moved for a reason that Kasir cannot match to a payment, payout or fee."),
    ),
    Kind.WRONG_REMEDY: (
        _l("Reversed or written off, but the provider has it"),
        _l(
            "Kasir's books count this money as gone, and the provider now confirms it. "
            "Undo the reversal or write-off to correct the books."
        ),
    ),
    Kind.BOOKS_BROKEN: (
        _l("The books do not agree"),
        _l("A check of the ledger failed. Kasir cannot cause this in normal use: pause money and call an engineer."),
    ),
}


def title(kind: Kind) -> str:
    return str(_WORDS[kind][0])


def explanation(kind: Kind) -> str:
    return str(_WORDS[kind][1])
