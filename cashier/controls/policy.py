"""Reading the broker's policy, denominations and verification levels."""

from collections.abc import Sequence
from decimal import Decimal

from babel import Locale
from flask_babel import gettext as _
from sqlalchemy import select

from cashier.core.errors import Refused
from cashier.core.money import round_down
from cashier.db.queries import keep
from models.base import db
from models.policy import Denomination, Policy, WalletType, currency_of
from models.users import Feature, Level, User

PROVISIONAL_FEATURES = (Feature.CREATE_FOREX_ACCOUNT, Feature.DEPOSIT)
_STARTING_LEVEL = select(Level).where(Level.is_starting)


def policy() -> Policy:
    return keep(db.session.get_one(Policy, 1))


def denomination(code: str) -> Denomination:
    return keep(db.session.get_one(Denomination, code))


def levels() -> Sequence[Level]:
    return db.session.scalars(select(Level).order_by(Level.id)).all()


def level_of(customer: User) -> Level:
    return customer.level or db.session.scalars(_STARTING_LEVEL).one()


def is_verified_level(level: Level) -> bool:
    """Return True if customers at this level need no more documents.

    A starting level counts only if it allows withdrawals.
    """
    return not level.is_starting or Feature.WITHDRAW in level.features


def is_verified(customer: User) -> bool:
    """Return True if the customer needs to show no more documents.

    A customer who was imported with a name, but at a restricted starting level, still has to show them.
    """
    return bool(customer.legal_name) and not customer.is_provisional and is_verified_level(level_of(customer))


def has_feature(customer: User, feature: Feature) -> bool:
    """Return True if the customer may use the feature.

    A provisional verification from the CRM allows only a LIVE account and deposits, whatever the customer's level is.
    """
    features = PROVISIONAL_FEATURES if customer.is_provisional else level_of(customer).features
    return customer.closed_at is None and feature in features


def require_feature(customer: User, feature: Feature) -> None:
    if has_feature(customer, feature):
        return
    if customer.closed_at or is_verified(customer):
        raise Refused(
            _("This is not available on your account. Contact support if you need it."), status=403, code="not_allowed"
        )
    raise Refused(
        _("Your verification level does not allow this yet. Verify your identity first."),
        status=403,
        code="not_verified",
    )


def require_exact(amount: Decimal, code: str) -> None:
    places = denomination(code).places
    if amount <= 0 or amount != round_down(amount, places):
        raise Refused(_("Enter an amount above zero, with at most %(places)s decimals.", places=places), "amount")


def plain_name(code: str) -> str:
    """Name a denomination for a customer: by its currency, and as crypto if ordinary money has that name too."""
    currency = currency_of(code)
    if code.startswith(WalletType.SPOT) and currency in Locale("en").currencies:
        return str(_("crypto %(currency)s", currency=currency))
    return currency
