"""What each alarm means, and what to do about it."""

from flask_babel import lazy_gettext as _l

from cashier.db.enqueue import BACKGROUND, MONEY, PAYMENTS
from cashier.monitoring import heartbeats
from cashier.monitoring.backlogs import QUEUES
from cashier.providers.routing import gateways
from models.alarms import AlarmKind as Kind
from models.providers import BANK

PROCESSES = {
    PAYMENTS: _l("Payments worker"),
    MONEY: _l("Money worker"),
    BACKGROUND: _l("Background worker"),
    heartbeats.CLOCK: _l("Job clock"),
}

WORDING = {
    Kind.RATE_STALE: (
        _l("The exchange rate is out of date"),
        _l("Conversions wait. Set a rate by hand until the rate source is back."),
    ),
    Kind.RATE_IMPLAUSIBLE: (
        _l("A new rate looked wrong and was not used"),
        _l("Compare it with the market. If it is right, set it by hand."),
    ),
    Kind.BANK_FEED_FAILING: (
        _l("The bank's feed has stopped"),
        _l("Transfers are not being seen. Run kasir doctor, and upload statement files meanwhile."),
    ),
    Kind.BANK_BOOK_DIFFERS: (
        _l("A bank account's lines do not add up to its statement"),
        _l("Open the account. Upload any missing days, and settle the lines that wait for staff."),
    ),
    Kind.PROVIDER_FAILING: (
        _l("A payment provider is failing"),
        _l("New requests try the other provider first. Check this one's status page and its API key."),
    ),
    Kind.PROVIDER_BALANCE_LOW: (
        _l("A provider's balance is too low for payouts"),
        _l("Top it up. Approved withdrawals then go out by themselves."),
    ),
    Kind.NO_PAYOUT_ROUTE: (
        _l("No provider can pay this bank"),
        _l("Resume a paused provider, or pay the withdrawal by hand."),
    ),
    Kind.UNCONFIRMED_WEBHOOK: (
        _l("A webhook named a payment that the provider does not know"),
        _l("Nothing was credited. Look for it in the provider's dashboard; if it is absent, change the webhook token."),
    ),
    Kind.MT5_DOWN: (
        _l("An MT5 server does not answer"),
        _l("Credits and debits wait, and none is lost. Check the server, its IP allow-list and the manager password."),
    ),
    Kind.WORKER_DOWN: (
        _l("A Kasir process has stopped"),
        _l("Restart it and read its log. Its work waits, and none is lost."),
    ),
    Kind.JOB_STUCK: (
        _l("A job is stuck or keeps failing"),
        _l("Its work waits, and none is lost. Read the worker's log, and restart the worker if the job hangs."),
    ),
    Kind.CLIENT_MONEY_SHORT: (
        _l("Customers are owed more than the broker holds"),
        _l(
            "Check the figures under Client money, and pay in the shortfall. "
            "This alarm ends at the next close with no shortfall."
        ),
    ),
    Kind.MONEY_MISSING: (
        _l("A bank or provider holds less than the ledger says"),
        _l("Import its latest report or statement, and look for money that left without Kasir."),
    ),
    Kind.LOGINS_UNEXPLAINED: (
        _l("A login's balance does not follow from its deals"),
        _l("Open the close's logins, and ask the dealers whether a deal or a login was edited or deleted."),
    ),
    Kind.CLOSE_INCOMPLETE: (
        _l("The close is incomplete"),
        _l("The close names the source that did not answer. Fix that, and then run kasir close."),
    ),
    Kind.DEALER_DEALS: (
        _l("A dealer's deal needs an explanation"),
        _l("Ask the dealer what it was for. Then explain it, or add a rule for deals of that kind."),
    ),
    Kind.EVENTS_LATE: (
        _l("An endpoint is not accepting events"),
        _l("No money waits for it. Its deliveries show the last answer. Kasir tries each event for three days."),
    ),
    Kind.EVENTS_GIVEN_UP: (
        _l("Kasir has given up on events for an endpoint"),
        _l("Fix the receiver, replay the undelivered events, and acknowledge this alarm."),
    ),
    Kind.POOL_LOW: (
        _l("The account pool is running low"),
        _l("Import more logins, or raise the server's pool target."),
    ),
    Kind.POOL_LOGIN_UNFIT: (
        _l("A login in the pool cannot be given out"),
        _l("Check its group, balance and password in MT5, then fix or delete it."),
    ),
    Kind.POOL_REFILL_FAILED: (
        _l("The pool could not be refilled"),
        _l("Check the pool's groups, and that the manager may create accounts."),
    ),
    Kind.KEEPER_CHANGE_BLOCKED: (
        _l("An account's balance cannot move to MT5 yet"),
        _l("Finish what is open on the account, and check that its group has the same currency."),
    ),
    Kind.GROUP_CHANGED: (
        _l("A login has been moved to another group"),
        _l("Its deposits and withdrawals wait. Have a dealer move it back, or accept the group on the account's page."),
    ),
    Kind.LOGIN_UPDATE_FAILED: (
        _l("MT5 did not accept a change to a login"),
        _l("Check that the manager may see personal data and modify accounts. Kasir tries again every ten minutes."),
    ),
    Kind.CREDIT_OVERDUE: (
        _l("A paid deposit has not been credited"),
        _l("Its timeline shows what it waits for. Do not book the deal by hand: Kasir is still trying."),
    ),
    Kind.WAITING_TOO_LONG: (_l("Work has waited too long"), _l("Open the list and decide the oldest first.")),
    Kind.RECONCILIATION_FAILED: (
        _l("A reconciliation could not finish"),
        _l("Read the run's error, fix its cause, and run it again."),
    ),
    Kind.INVESTMENT_WITHOUT_RESULT: (
        _l("An investment has ended with no result"),
        _l("If it is still active, have a result confirmed. If its principal was refunded, acknowledge this alarm."),
    ),
    Kind.DATABASE_RESTORED: (
        _l("The database was restored from a backup"),
        _l("All money stays paused until kasir reconcile has checked the time since the backup."),
    ),
    Kind.DATABASE_FAILED_OVER: (
        _l("The database has failed over to a standby"),
        _l("Money is paused while Kasir checks that nothing was lost. If nothing was, it resumes by itself."),
    ),
}


def title(kind: str, cause: str = "") -> str:
    about = _subject(kind, cause)
    return f"{WORDING[Kind(kind)][0]}{f': {about}' if about else ''}"


def next_step(kind: str, cause: str) -> str:
    is_a_queue = kind == Kind.WAITING_TOO_LONG and cause in QUEUES
    return str(QUEUES[cause].advice if is_a_queue else WORDING[Kind(kind)][1])


def _subject(kind: str, cause: str) -> str:
    """Return an alarm's cause by the name that the pages give it."""
    if kind == Kind.WAITING_TOO_LONG and cause in QUEUES:
        return str(QUEUES[cause].label)
    if kind in (Kind.CREDIT_OVERDUE, Kind.GROUP_CHANGED, Kind.POOL_LOGIN_UNFIT):
        return ""  # these causes are only keys that tell one alarm from another
    if kind == Kind.WORKER_DOWN:
        return str(PROCESSES.get(cause, cause))
    return provider_label(cause)


def provider_label(name: str) -> str:
    if name.startswith(f"{BANK}-"):  # a bank account's book
        return name.removeprefix(f"{BANK}-").replace("-", " ").upper()
    return gateways()[name].label if name in gateways() else name
