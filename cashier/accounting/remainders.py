"""Listing the changes of balance that no deal explains, among the dealers' deals.

The next close starts from the changed balance. So without this list, a deposit whose deal was deleted or backdated
would be forgotten after one day.
"""

from sqlalchemy import select, text

from cashier.accounts import dealer_deals
from cashier.controls import two_person
from cashier.db.transactions import is_in
from models.base import db
from models.proposals import Proposal, ProposalKind

_OF_THE_PERIOD = "server_id = :server_id AND since_close_id = :previous_close_id"
# Several closes can cover one period, so each adds only what the earlier ones have not listed.
# OFFSET 0 keeps each test a lookup by key. The statistics do not know the new close, so a join would be quadratic.
_LIST = f"""
INSERT INTO dealer_deals (server_id, since_close_id, login, account_id, currency, amount, comment, booked_at)
SELECT :server_id, :previous_close_id, login, max(account_id), currency, sum(amount), '', now() FROM (
    SELECT login::text, account_id, currency, unexplained FROM close_logins
    WHERE close_id = :close_id AND server_id = :server_id AND unexplained <> 0 AND currency IS NOT NULL
    UNION ALL
    SELECT login::text, account_id, currency, -balance FROM close_logins earlier
    WHERE close_id = :previous_close_id AND server_id = :server_id AND balance <> 0 AND currency IS NOT NULL
        AND NOT EXISTS (
            SELECT FROM close_logins
            WHERE close_id = :close_id AND server_id = :server_id AND login = earlier.login AND currency IS NOT NULL
            OFFSET 0
        )
    UNION ALL
    SELECT login::text, account_id, currency, opening FROM close_logins later
    WHERE close_id = :close_id AND server_id = :server_id AND since_close_id IS NULL AND opening <> 0
        AND currency IS NOT NULL AND group_name IS NOT NULL AND NOT EXISTS (
            SELECT FROM close_logins
            WHERE close_id = :previous_close_id AND server_id = :server_id AND login = later.login OFFSET 0
        )
    UNION ALL
    SELECT login, account_id, currency, -amount FROM dealer_deals WHERE {_OF_THE_PERIOD}
) AS found (login, account_id, currency, amount)
GROUP BY login, currency HAVING sum(amount) <> 0 ORDER BY login
"""
# MT5's history lags. When the deals arrive, a period's remainders cancel out, or the next period opens without them.
_END_THOSE_THAT_CAUGHT_UP = f"""
UPDATE dealer_deals SET explained_at = now()
WHERE explained_at IS NULL AND server_id = :server_id AND (since_close_id, login) IN (
    SELECT since_close_id, login FROM dealer_deals WHERE {_OF_THE_PERIOD} GROUP BY 1, 2 HAVING sum(amount) = 0
    UNION ALL
    SELECT since_close_id, login::text FROM close_logins earlier
    WHERE close_id = :previous_close_id AND server_id = :server_id AND unexplained <> 0 AND balance <> (
        SELECT opening FROM close_logins
        WHERE close_id = :close_id AND server_id = :server_id AND login = earlier.login AND currency IS NOT NULL
    )
)
RETURNING id
"""


def record(close_id: int, server_id: int, previous_close_id: int) -> None:
    """List each login's remainder, and each balance that has left or joined the count. Call it in a transaction."""
    dealer_deals.lock_list()
    parameters = {"close_id": close_id, "server_id": server_id, "previous_close_id": previous_close_id}
    db.session.execute(text(_LIST), parameters)
    if ended_ids := db.session.scalars(text(_END_THOSE_THAT_CAUGHT_UP), parameters).all():
        proposed = select(Proposal.subject_id).where(two_person.IS_OPEN, Proposal.kind == ProposalKind.DEALER_DEAL)
        for deal_id in db.session.scalars(proposed.where(is_in(Proposal.subject_id, ended_ids))).all():
            two_person.drop(ProposalKind.DEALER_DEAL, deal_id)
    dealer_deals.update_alarm()
