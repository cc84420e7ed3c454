"""Where a customer can withdraw from, and to."""

from collections.abc import Sequence

from sqlalchemy import select

from cashier.accounts.binding import denomination_of
from cashier.controls.policy import policy
from cashier.withdrawals.destinations.saving import active_destinations, is_in_verified_name
from models.accounts import Account, AccountType
from models.base import db
from models.destinations import Destination, DestinationKind, DestinationState
from models.policy import WalletType
from models.users import User


def accounts_of(customer: User) -> Sequence[Account]:
    """Return the customer's LIVE account and then every wallet, including those of disabled denominations."""
    own = (Account.customer_id == customer.id, Account.deleted_at.is_(None), Account.type != AccountType.DEMO)
    return db.session.scalars(select(Account).where(*own).order_by(Account.type, Account.id)).all()


def wallet_for(source: Account, accounts: Sequence[Account]) -> Account | None:
    """Return the customer's wallet that can take a transfer from this source, if there is one."""
    if source.type is not AccountType.LIVE or source.fixed_rate:
        return None
    wallets = (account for account in accounts if account.type is AccountType.WALLET)
    return next((wallet for wallet in wallets if wallet.denomination == denomination_of(source)), None)


def destinations_for(customer: User, source: Account) -> list[Destination]:
    """Return the destinations that can be paid from this source, with the approved ones first."""
    code = denomination_of(source)

    def takes_it(destination: Destination) -> bool:
        if destination.kind is DestinationKind.ADDRESS:
            return destination.bank == code
        return code.startswith(WalletType.FIAT) and (
            destination.kind is DestinationKind.BANK or policy().ewallet_payouts
        )

    usable = (each for each in active_destinations(customer) if is_in_verified_name(each) and takes_it(each))
    return sorted(usable, key=lambda each: each.state is not DestinationState.APPROVED)
