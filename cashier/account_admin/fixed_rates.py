"""Setting an account's rate mode, and correcting a wrong fixed rate after money has moved at it."""

from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import func, select, update

from cashier.accounts import keeper, operations, reviews
from cashier.accounts.binding import denomination_of
from cashier.controls import pauses, two_person
from cashier.controls.policy import denomination
from cashier.core.errors import Refused
from cashier.core.money import Money, round_down
from cashier.db import audit
from cashier.db.transactions import flush, lock, transaction
from cashier.rates.plausibility import USD, is_listed, require_plausible
from models.accounts import Account, Keeper, LoginSource
from models.audit import Event
from models.base import db
from models.deposits import Deposit, DepositState, FixedVa
from models.operations import Flow
from models.policy import currency_of
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewKind
from models.users import User
from models.withdrawals import Withdrawal, WithdrawalState


def require_valid(rate: Decimal | None) -> None:
    """Refuse an implausible rate. It is checked as a dollar rate, because an unbound account may later hold dollars."""
    if rate is not None:
        try:
            require_plausible(USD, rate)
        except Refused as refusal:
            raise Refused(refusal.message, "fixed_rate") from None


def takes_two(account: Account, rate: Decimal | None) -> bool:
    """Return True if the rate needs a second person: it is unlisted, or it revalues money already on the login."""
    if account.keeper is Keeper.MT5:
        may_hold_money = account.customer_id is not None and account.mt5_balance != 0
    else:
        may_hold_money = account.login is not None and account.login_source is LoginSource.TWO_PEOPLE
    if may_hold_money or rate is None:
        return may_hold_money
    return currency_of(denomination_of(account)) != USD or not is_listed(rate)


def set_alone(account: Account, rate: Decimal | None, by: User) -> None:
    account.fixed_rate, account.set_up_by_id = rate, by.id


def propose(account: Account, rate: Decimal | None, reason: str, by: User, change: Decimal = Decimal(0)) -> Proposal:
    """Propose a new fixed rate. `change` is the adjustment that goes with the correction of a bound account."""
    terms = {
        "old": {"fixed_rate": account.fixed_rate},
        "new": {"fixed_rate": rate},
        "amount": change or None,
        "denomination": account.denomination,
        "balance_error": balance_error(account, rate).amount if account.denomination and rate else None,
    }
    kind = ProposalKind.FIXED_RATE
    return two_person.propose(kind, account.id, account.customer_id, by, reason, secret=None, **terms)


def balance_error(account: Account, right_rate: Decimal) -> Money:
    """Return the amount that the account lacks because its deposits and payouts used the present, wrong rate."""

    def moved(model: type[Deposit | Withdrawal], state: DepositState | WithdrawalState) -> tuple[Decimal, Decimal]:
        its_own = (model.customer_id == account.customer_id, model.account_id == account.id)
        at_this_rate = (model.fixed_rate == account.fixed_rate, model.rate == account.fixed_rate, model.state == state)
        totals = select(func.sum(model.amount_idr), func.sum(model.amount)).where(*its_own, *at_this_rate)
        total_idr, total = db.session.execute(totals).one()
        return Decimal(total_idr or 0), total or Decimal(0)

    paid_in_idr, credited = moved(Deposit, DepositState.CREDITED)
    paid_out_idr, debited = moved(Withdrawal, WithdrawalState.PAID)
    money = denomination(denomination_of(account))
    right_net = round_down((paid_in_idr - paid_out_idr) / right_rate, money.places)
    return Money(right_net - (credited - debited), money.currency)


def obstacle_to_correction(account: Account) -> str | None:
    if account.deleted_at or not (account.denomination and account.fixed_rate):
        return str(_("Only an account that is bound to a fixed rate has a rate to correct."))
    if keeper.has_open_movement(account):
        message = _(
            "Money is moving at the present rate. Reject this account's waiting withdrawals and reverse its "
            "uncredited deposits first."
        )
        return str(message)
    return None


def require_correctable(account: Account) -> None:
    if obstacle := obstacle_to_correction(account):
        raise Refused(obstacle, status=409)


def propose_correction(account_id: int, rate: Decimal, change: Decimal, reason: str, by: User) -> Proposal:
    with transaction():
        account = lock(Account, account_id)
        require_valid(rate)
        require_correctable(account)
        if rate == account.fixed_rate and not reviews.find_open(account, ReviewKind.WRONG_FIXED_RATE):
            raise Refused(_("That is the account's present rate."), "fixed_rate")
        return propose(account, rate, reason, by, change)


def describe(proposal: Proposal) -> two_person.Summary:
    terms, account = proposal.terms, db.session.get_one(Account, proposal.subject_id)
    currency = currency_of(terms["denomination"] or denomination_of(account))
    title = _("Correct an account's fixed rate") if terms["denomination"] else _("Change an account's rate mode")
    floating = str(_("Floating"))
    rates = {side: {"fixed_rate": terms[side]["fixed_rate"] or floating} for side in ("old", "new")}
    held = account.mt5_balance if account.keeper is Keeper.MT5 else account.balance
    amount = Decimal(terms["amount"]) if terms["amount"] else held
    details = {**rates, "amount": terms["amount"], "currency": currency}
    return two_person.Summary(title, reviews.page_of(account), details, Money(amount, currency) if amount else None)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        if not (proposal := two_person.accept(ProposalKind.FIXED_RATE, proposal_id, by)):
            return
        account, terms = lock(Account, proposal.subject_id), proposal.terms
        old, rate = (Decimal(text) if (text := terms[side]["fixed_rate"]) else None for side in ("old", "new"))
        seen = (proposal.customer_id, terms["denomination"], old)
        if account.deleted_at or seen != (account.customer_id, account.denomination, account.fixed_rate):
            raise two_person.Lapsed
        require_valid(rate)
        if account.denomination and rate:
            two_person.require_unchanged(terms["balance_error"], balance_error(account, rate).amount)
            _correct(account, rate, proposal)
        else:
            account.fixed_rate = rate
        if not terms["amount"]:
            reviews.close(account, ReviewKind.WRONG_FIXED_RATE, resolution="rate_corrected", by=by)
        about = {"account_id": account.id, "changes": {"fixed_rate": [old, rate]}, "reason": proposal.reason}
        audit.record(Event.ACCOUNT_EDITED, by, customer_id=account.customer_id, reference=proposal.reference, **about)


def _correct(account: Account, rate: Decimal, proposal: Proposal) -> None:
    pauses.require_not_restoring()
    require_correctable(account)
    its_vas = (FixedVa.account_id == account.id, FixedVa.retired_at.is_(None), FixedVa.fixed_rate == account.fixed_rate)
    db.session.execute(update(FixedVa).where(*its_vas).values(fixed_rate=rate))
    # The database refuses a new rate on a bound account unless the transaction names the account.
    db.session.execute(select(func.set_config("kasir.correcting_rate", str(account.id), True)))
    wrong_rate, account.fixed_rate = account.fixed_rate, rate
    flush()
    if change := Decimal(proposal.terms["amount"] or 0):
        # Until the adjustment is booked, the wrong balance could be withdrawn at the new rate.
        reviews.send_to_review(
            account, ReviewKind.WRONG_FIXED_RATE, fixed_rate=wrong_rate, adjustment=proposal.reference
        )
        code = denomination_of(account)
        operations.request(Flow.ADJUSTMENT, proposal.reference, account, code, change, caused_at=proposal.created_at)
