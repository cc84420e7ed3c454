"""Searching MT5's history for the deals of a batch of operations."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta

from cashier.accounts import dealer_deals
from cashier.accounts.operations import DIGEST_LENGTH
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.gateways.mt5 import Connection, Deal, Pool
from cashier.operation_runner.outcomes import Outcome, Result
from models.operations import Operation, OperationState

BALANCE_ACTION = 2
MARGIN = timedelta(days=1)  # either side: covers a change of daylight saving and any drift between clocks


def is_its_deal(operation: Operation, deal: Deal) -> bool:
    """Return True if the deal is a balance change of the operation's amount on its login."""
    return (deal.login, deal.action, deal.amount) == (operation.login, BALANCE_ACTION, operation.mt5_amount)


def search(pool: Pool, batch: Sequence[Operation]) -> dict[int, Outcome]:
    """Search MT5's history for the operations' deals, and return each outcome by operation id.

    An operation is left out if its login's history came back incomplete. Raise Mt5Error if the search fails.
    """
    searched_at = now()
    offset_seconds = pool.server_offset_seconds()
    start = int((min(operation.caused_at for operation in batch) - MARGIN).timestamp()) + offset_seconds
    end = int((searched_at + MARGIN).timestamp()) + offset_seconds
    logins = sorted({str(operation.login) for operation in batch})
    deals = pool.call(lambda connection: connection.deals(logins, start, end))

    # A dealer's deposit makes a withdrawal take two approvers, so it must be known before the debit is done.
    debited = {operation.login for operation in batch if operation.amount < 0}
    if on_debited := [deal for deal in deals if deal.login in debited]:
        with transaction():
            dealer_deals.record(batch[0].server_id or 0, on_debited, offset_seconds)

    by_digest = defaultdict(list)
    for deal in deals:
        by_digest[deal.login, deal.comment[-DIGEST_LENGTH:]].append(deal)
    outcomes = {}
    for operation in batch:
        alike = by_digest.get((str(operation.login), operation.comment[-DIGEST_LENGTH:]), [])
        exact = [deal for deal in alike if deal.comment == operation.comment and is_its_deal(operation, deal)]
        result = Result.BOOKED if exact else Result.AMBIGUOUS if alike else Result.NOT_FOUND
        tickets = [deal.ticket for deal in exact or alike]
        outcomes[operation.id] = Outcome(operation.id, operation.attempt, result, tickets, searched_at=searched_at)

    # An empty search counts towards sending again only if the server's own total agrees with it.
    doubted = [o for o in batch if o.state is not OperationState.QUEUED and outcomes[o.id].result is Result.NOT_FOUND]
    if doubted:
        listed = Counter(deal.login for deal in deals)

        def count(connection: Connection) -> dict[str, int]:
            return {login: connection.deal_count(login, start, end) for login in {str(o.login) for o in doubted}}

        totals = pool.call(count)
        for operation in doubted:
            if totals[str(operation.login)] != listed[str(operation.login)]:
                del outcomes[operation.id]
    return outcomes
