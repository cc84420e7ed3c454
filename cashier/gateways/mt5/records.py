"""The server's records. Times are its wall clock written as epoch seconds, which is not UTC."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

ENABLED_RIGHT = 0x1


def _whole(value: object) -> int:
    return int(str(value))  # by way of text, so that a fraction or a boolean is refused


def _exact(value: object) -> Decimal:
    number = Decimal(str(value))
    if not number.is_finite() or number.adjusted() >= 20:
        raise ValueError("not an amount")
    return number


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value.encode(errors="replace").decode().replace("\0", "?")  # so that it can be stored


def _listed(answer: object) -> list[Any]:
    if not isinstance(answer, list):
        raise TypeError("not a list")
    return answer


def read_ticket(answer: Any) -> int:
    ticket = _whole(answer["ticket"])
    if not 0 < ticket < 2**63:
        raise ValueError("not a ticket")
    return ticket


def read_total(answer: Any) -> int:
    return _whole(answer["total"])


def read_logins(answer: Any) -> list[str]:
    return [str(_whole(login)) for login in _listed(answer)]


def read_time(answer: Any) -> int:
    return int(str(answer["time"]).split()[0])


@dataclass(frozen=True, slots=True)
class Deal:
    ticket: int
    login: str
    action: int
    amount: Decimal
    comment: str
    time: int
    charges: Decimal = Decimal(0)  # a trade's swap, commission and fee
    is_automatic: bool = False  # made by the server, not by a manager

    @classmethod
    def read(cls, answer: Any) -> Self:
        return cls(
            ticket=_whole(answer["deal"]),
            login=str(_whole(answer["login"])),
            action=_whole(answer["action"]),
            amount=_exact(answer["profit"]),
            comment=_text(answer["comment"]),
            time=_whole(answer["time"]),
            charges=sum((_exact(answer.get(name) or 0) for name in ("storage", "commission", "fee")), Decimal(0)),
            is_automatic=answer.get("dealer") in ("0", 0),
        )

    @classmethod
    def read_all(cls, answer: Any) -> list[Self]:
        return [cls.read(deal) for deal in _listed(answer)]


@dataclass(frozen=True)
class Mt5User:
    login: str
    group: str
    name: str  # blank when the manager may not see personal data
    email: str
    phone: str
    comment: str
    leverage: int
    rights: int
    balance: Decimal
    credit: Decimal

    @property
    def enabled(self) -> bool:
        return bool(self.rights & ENABLED_RIGHT)

    @classmethod
    def read(cls, answer: Any) -> Self:
        return cls(
            login=str(_whole(answer["login"])),
            group=_text(answer["group"]),
            name=_text(answer.get("name", "")),
            email=_text(answer.get("email", "")),
            phone=_text(answer.get("phone", "")),
            comment=_text(answer.get("comment", "")),
            leverage=_whole(answer["leverage"]),
            rights=_whole(answer["rights"]),
            balance=_exact(answer["balance"]),
            credit=_exact(answer.get("credit") or 0),
        )

    @classmethod
    def read_all(cls, answer: Any) -> list[Self]:
        return [cls.read(user) for user in _listed(answer)]


@dataclass(frozen=True)
class Mt5Account:
    balance: Decimal
    credit: Decimal
    margin: Decimal
    margin_free: Decimal
    equity: Decimal

    @classmethod
    def read(cls, answer: Any) -> Self:
        return cls(*(_exact(answer[key]) for key in ("balance", "credit", "margin", "marginfree", "equity")))

    @classmethod
    def read_by_login(cls, answer: Any) -> dict[str, Self]:
        return {str(_whole(state["login"])): cls.read(state) for state in _listed(answer)}

    @classmethod
    def of_idle(cls, user: Mt5User) -> Self:
        """Return the trade state of a login that has no positions, from its user record."""
        equity = user.balance + user.credit
        return cls(user.balance, user.credit, Decimal(0), equity, equity)


@dataclass(frozen=True)
class Mt5Group:
    currency: str
    digits: int

    @classmethod
    def read(cls, answer: Any) -> Self:
        return cls(_text(answer["currency"]), _whole(answer["currencydigits"]))


@dataclass(frozen=True)
class Quote:
    bid: Decimal
    ask: Decimal
    time: int

    @classmethod
    def read_first(cls, answer: Any) -> Self | None:
        if not answer:
            return None
        return cls(_exact(answer[0]["bid"]), _exact(answer[0]["ask"]), _whole(answer[0]["datetime"]))
