"""Adding denominations and changing their terms."""

from collections.abc import Sequence

from flask_babel import gettext as _
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from cashier.configuration import edits
from cashier.configuration.edits import Change, Edit
from cashier.core.errors import Refused
from cashier.core.money import IDR, round_down
from cashier.db.queries import any_row
from cashier.db.transactions import transaction
from models.base import Base, db
from models.policy import Denomination, WalletType
from models.users import User

AMOUNTS = (
    "daily_cap",
    "monthly_cap",
    "minimum_withdrawal",
    "withdrawal_fee",
    "second_approval_above",
    "automatic_approval_up_to",
)


def all_denominations() -> Sequence[Denomination]:
    return db.session.scalars(select(Denomination).order_by(Denomination.enabled.desc(), Denomination.code)).all()


def add(wallet_type: WalletType, currency: str, places: int, by: User) -> str:
    """Add a denomination and return its code. It starts disabled, because it has no caps yet."""
    code = f"{wallet_type} {currency}"
    _require_whole_rupiah(currency, places)
    with transaction():
        statement = insert(Denomination).values(code=code, places=places).on_conflict_do_nothing()
        if not db.session.scalar(statement.returning(Denomination.code)):
            raise Refused(_("%(name)s exists already.", name=code), "currency", 409)
        edits.record(f"denomination {code}", by, {}, {"places": places})
    return code


def change_terms(edit: Edit, code: str) -> Change:
    row = edits.locked(Denomination, Denomination.code == code)
    change = edits.apply(row, edit, f"denomination {code}")
    _require_whole_rupiah(row.currency, row.places)
    if "places" in change.new and _is_used(code):
        raise Refused(_("%(name)s is in use, so its decimal places cannot change.", name=code), "places", 409)
    _require_valid(row)
    return change


def _require_whole_rupiah(currency: str, places: int) -> None:
    if currency == IDR and places:
        raise Refused(_("Rupiah are always whole, so this must be 0."), "places")


def _is_used(code: str) -> bool:
    keys = (key for table in Base.metadata.tables.values() for key in table.foreign_keys)
    columns = [key.parent for key in keys if key.column.table is Denomination.__table__]
    return any(any_row(column == code) for column in columns)


def _require_valid(row: Denomination) -> None:
    for name in AMOUNTS:
        amount = getattr(row, name)
        if amount is None and row.enabled:
            raise Refused(_("An enabled denomination needs its own 24-hour and 30-day caps."), name)
        if amount is not None and amount != round_down(amount, row.places):
            raise Refused(_("This has more decimal places than the denomination."), name)
    if row.daily_cap and row.monthly_cap and row.monthly_cap < row.daily_cap:
        raise Refused(_("The 30-day cap cannot be below the 24-hour cap."), "monthly_cap")
    if row.daily_cap and row.minimum_withdrawal > row.daily_cap:
        raise Refused(_("Nobody could withdraw: this is above the 24-hour cap."), "minimum_withdrawal")
    if row.automatic_approval_up_to > row.second_approval_above:
        raise Refused(_("An amount that needs two approvers cannot be automatic."), "automatic_approval_up_to")
