"""The Web API's commands. Each returns its `answer`, with every number as text."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from sandbox.mt5 import books
from sandbox.mt5.replies import (
    BAD_PASSWORD,
    INVALID,
    LOGIN_TAKEN,
    MONEY_LIMIT,
    NO_MONEY,
    NO_PERMISSION,
    NOT_FOUND,
    Retcode,
)
from sandbox.records import Account, Deal, now
from sandbox.settings import MT5_GROUP_CURRENCIES, MT5_MANAGER, MT5_UTC_OFFSET_SECONDS
from sandbox.world import World

Parameters = dict[str, str]
Fields = dict[str, Any]
Command = Callable[[World, Parameters], Fields | list[Fields] | list[str] | None]

LARGEST_AMOUNT = 1_000_000_000
LARGEST_PAGE = 100
HALF_SPREAD_IDR = 5
PASSWORD_FIELDS = {"main": "password", "investor": "investor_password"}


def trade_balance(world: World, parameters: Parameters) -> Fields:
    action, amount = int(parameters["type"]), Decimal(parameters["balance"])
    if (
        action not in range(2, 7)
        or not re.fullmatch(r"[-+]?[0-9]+(\.[0-9]{1,2}0*)?", parameters["balance"])
        or not amount
    ):
        raise Retcode(INVALID)
    account = _account(world, parameters["login"])
    if abs(amount) > LARGEST_AMOUNT:
        raise Retcode(MONEY_LIMIT)
    available = account.credit if action == books.CREDIT else account.balance
    if parameters.get("check_margin") != "0":
        available = min(available, account.free_margin)
    if amount < 0 and -amount > available:
        raise Retcode(NO_MONEY)
    return {
        "Ticket": str(books.book(world, account, action, amount, parameters.get("comment", ""), MT5_MANAGER).ticket)
    }


def get_deal(world: World, parameters: Parameters) -> Fields:
    if not (deals := _visible(world, [int(parameters["ticket"])])):
        raise Retcode(NOT_FOUND)
    return _deal_fields(deals[0])


def count_deals(world: World, parameters: Parameters) -> Fields:
    return {"Total": str(len(_history(world, _account(world, parameters["login"]).login, parameters)))}


def page_deals(world: World, parameters: Parameters) -> list[Fields]:
    offset, total = int(parameters["offset"]), int(parameters["total"])
    if offset < 0 or total < 1:
        raise Retcode(INVALID)
    deals = _history(world, _account(world, parameters["login"]).login, parameters)
    return _deal_list(world, deals[offset : offset + min(total, LARGEST_PAGE)])


def batch_deals(world: World, parameters: Parameters) -> list[Fields]:
    match [name for name in ("login", "group", "ticket") if name in parameters]:
        case ["ticket"]:
            deals = _visible(world, _numbers(parameters["ticket"]))
        case ["login"]:
            deals = [deal for login in _numbers(parameters["login"]) for deal in _history(world, login, parameters)]
        case ["group"]:
            groups = _groups(parameters["group"])
            deals = _visible(world, world.store.deals_by_time.oldest_first(*_window(parameters)))
            deals = [deal for deal in deals if world.records.accounts[deal.login].group in groups]
        case _:
            raise Retcode(INVALID)
    return _deal_list(world, [deal for deal in deals if parameters.get("symbol") in (None, _symbol(deal))])


def delete_deals(world: World, parameters: Parameters) -> None:
    if not (deals := _visible(world, _numbers(parameters["ticket"]))):
        raise Retcode(NOT_FOUND)
    for deal in deals:
        world.store.remove_deal(deal)
    world.unsaved = True


def update_deal(world: World, parameters: Parameters) -> Fields:
    if not (deals := _visible(world, [int(parameters["Deal"])])):
        raise Retcode(NOT_FOUND)
    deal = deals[0]
    deal.amount = Decimal(parameters.get("Profit", deal.amount)).quantize(Decimal("0.01"))
    deal.comment = parameters.get("Comment", deal.comment)[: books.COMMENT_LENGTH]
    world.unsaved = True
    return _deal_fields(deal)


def server_time(world: World, parameters: Parameters) -> Fields:
    seconds = int(_server_seconds(now()))
    return {"Time": f"{seconds} {datetime.fromtimestamp(seconds, UTC):%Y.%m.%d %H:%M:%S}"}


def time_settings(world: World, parameters: Parameters) -> Fields:
    return {
        "Daylight": "0",
        "DaylightState": "0",
        "TimeZone": str(MT5_UTC_OFFSET_SECONDS // 60),
        "TimeServer": "time.example.com",
        "Days": [["1"] * 24] * 7,
    }


def get_user(world: World, parameters: Parameters) -> Fields:
    return _user_fields(_account(world, parameters["login"]))


def batch_users(world: World, parameters: Parameters) -> list[Fields]:
    return [_user_fields(account) for account in _listed_accounts(world, parameters)]


def update_user(world: World, parameters: Parameters) -> Fields:
    """Update a login. The body wins over the query, and an invalid value is skipped with no error."""
    account = _account(world, parameters.get("Login") or parameters["login"])
    for name in ("name", "email", "phone"):
        if value := parameters.get(name.title(), parameters.get(name)):
            setattr(account, name, value[:127])
    if (rights := parameters.get("Rights", parameters.get("rights", ""))).isdecimal():
        account.rights = int(rights)
    world.unsaved = True
    return _user_fields(account)


def list_logins(world: World, parameters: Parameters) -> list[str]:
    accounts = world.records.accounts.values()
    groups = _groups(parameters["group"], {account.group for account in accounts})
    return [str(account.login) for account in accounts if account.group in groups]


def get_trade_state(world: World, parameters: Parameters) -> Fields:
    return _trade_state(_account(world, parameters["login"]))


def batch_trade_states(world: World, parameters: Parameters) -> list[Fields]:
    """Return the trade states of the listed accounts. An account with no open positions has none here."""
    accounts = _listed_accounts(world, parameters)
    return [_trade_state(account) for account in accounts if account.margin or account.floating_profit]


def _trade_state(account: Account) -> Fields:
    amounts = {
        "Balance": account.balance,
        "Credit": account.credit,
        "Margin": account.margin,
        "MarginFree": account.free_margin,
        "MarginLevel": account.equity / account.margin * 100 if account.margin else 0,
        "Profit": account.floating_profit,
        "Storage": 0,
        "Floating": account.floating_profit,
        "Equity": account.equity,
    }
    fields = {"Login": str(account.login), "CurrencyDigits": "2", "MarginLeverage": str(account.leverage)}
    return fields | {name: f"{amount:.2f}" for name, amount in amounts.items()}


def add_user(world: World, parameters: Parameters) -> Fields:
    def given(name: str, default: str = "") -> str:
        return parameters.get(name.title().replace("_", ""), parameters.get(name, default))

    login, leverage, rights = int(given("login", "0")), int(given("leverage")), int(given("rights", "355"))
    if not given("name") or not given("group") or not 1 <= leverage <= 500 or login < 0:
        raise Retcode(INVALID)
    if given("group") not in MT5_GROUP_CURRENCIES:
        raise Retcode(NO_PERMISSION)
    if login in world.records.accounts or login == MT5_MANAGER:
        raise Retcode(LOGIN_TAKEN)
    account = Account(
        password=_strong(given("pass_main")),
        investor_password=_strong(given("pass_investor")),
        login=login or books.next_login(world),
        group=given("group"),
        name=given("name")[:127],
        leverage=leverage,
        rights=rights,
        email=given("email"),
        phone=given("phone"),
        country=given("country"),
        comment=given("comment")[:63],
    )
    world.records.accounts[account.login] = account
    world.unsaved = True
    return _user_fields(account)


def change_password(world: World, parameters: Parameters) -> None:
    account, field, password = _password_request(world, parameters)
    setattr(account, field, _strong(password))
    world.unsaved = True


def check_password(world: World, parameters: Parameters) -> None:
    account, field, password = _password_request(world, parameters)
    if getattr(account, field) != password:
        raise Retcode(BAD_PASSWORD)


def get_group(world: World, parameters: Parameters) -> Fields | list[Fields]:
    if "mask" in parameters:
        return [_group_fields(group) for group in _groups(parameters["mask"])]
    if parameters["group"] not in MT5_GROUP_CURRENCIES:
        raise Retcode(NOT_FOUND)
    return _group_fields(parameters["group"])


def last_tick(world: World, parameters: Parameters) -> list[Fields]:
    if "USDIDR" not in parameters["symbol"].split(","):
        raise Retcode(NOT_FOUND)
    seconds, rate = _server_seconds(now()), world.behaviour.usd_idr
    tick = {
        "Symbol": "USDIDR",
        "Digits": "2",
        "Datetime": str(int(seconds)),
        "DatetimeMsc": str(round(seconds * 1000)),
        "Bid": f"{rate - HALF_SPREAD_IDR:.2f}",
        "Ask": f"{rate + HALF_SPREAD_IDR:.2f}",
        "Last": "0.00",
        "Volume": "0",
        "VolumeReal": "0.00",
    }
    return [tick] if parameters.get("trans_id", "0") == "0" else []


COMMANDS: dict[str, Command] = {
    "test/access": lambda world, parameters: None,
    "quit": lambda world, parameters: None,
    "trade/balance": trade_balance,
    "deal/get": get_deal,
    "deal/get_total": count_deals,
    "deal/get_page": page_deals,
    "deal/get_batch": batch_deals,
    "deal/update": update_deal,
    "deal/delete": delete_deals,
    "time/server": server_time,
    "time/get": time_settings,
    "user/get": get_user,
    "user/get_batch": batch_users,
    "user/update": update_user,
    "user/logins": list_logins,
    "user/account/get": get_trade_state,
    "user/account/get_batch": batch_trade_states,
    "user/add": add_user,
    "user/change_password": change_password,
    "user/check_password": check_password,
    "group/get": get_group,
    "tick/last": last_tick,
}


def _account(world: World, login: str) -> Account:
    if (account := world.records.accounts.get(int(login))) is None:
        raise Retcode(NOT_FOUND)
    return account


def _listed_accounts(world: World, parameters: Parameters) -> list[Account]:
    """Return the accounts named by a list of logins or of groups, never both. Unknown logins are left out."""
    accounts = world.records.accounts
    match [name for name in ("login", "group") if name in parameters]:
        case ["login"]:
            return [accounts[login] for login in _numbers(parameters["login"]) if login in accounts]
        case ["group"]:
            groups = _groups(parameters["group"])
            return [account for account in accounts.values() if account.group in groups]
    raise Retcode(INVALID)


def _numbers(listed: str) -> list[int]:
    return list(dict.fromkeys(map(int, listed.split(","))))


def _groups(masks: str, among: Iterable[str] = MT5_GROUP_CURRENCIES) -> list[str]:
    def matches(group: str, barring: bool) -> bool:
        return any(fnmatchcase(group, mask.lstrip("!")) for mask in masks.split(",") if mask.startswith("!") == barring)

    return [group for group in among if matches(group, False) and not matches(group, True)]


def _server_seconds(moment: datetime) -> float:
    """Return a time as MT5 writes it: its own wall clock, as if that were UTC."""
    return moment.timestamp() + MT5_UTC_OFFSET_SECONDS


def _window(parameters: Parameters) -> tuple[datetime, datetime]:
    start, end = (
        datetime.fromtimestamp(int(parameters[name]) - MT5_UTC_OFFSET_SECONDS, UTC) for name in ("from", "to")
    )
    return start, end + timedelta(microseconds=999_999)


def _history(world: World, login: int, parameters: Parameters) -> list[Deal]:
    return _visible(world, world.store.deals_by_login[login].oldest_first(*_window(parameters)))


def _visible(world: World, tickets: Iterable[int]) -> list[Deal]:
    moment = now()
    return [deal for deal in map(world.records.deals.get, tickets) if deal and deal.visible_at <= moment]


def _deal_list(world: World, deals: list[Deal]) -> list[Fields]:
    if not deals and world.behaviour.mt5_empty_history_retcode:
        raise Retcode(world.behaviour.mt5_empty_history_retcode)
    return [_deal_fields(deal) for deal in deals]


def _symbol(deal: Deal) -> str:
    return "EURUSD" if deal.action < books.BALANCE else ""


def _deal_fields(deal: Deal) -> Fields:
    seconds, symbol = _server_seconds(deal.booked_at), _symbol(deal)
    return {
        "Deal": str(deal.ticket),
        "ExternalID": "",
        "Login": str(deal.login),
        "Dealer": str(deal.dealer),
        "Order": str(deal.ticket) if symbol else "0",
        "Action": str(deal.action),
        "Entry": "1" if symbol else "0",
        "Reason": "0" if symbol else "2",
        "Digits": "5" if symbol else "2",
        "DigitsCurrency": "2",
        "Time": str(int(seconds)),
        "TimeMsc": str(round(seconds * 1000)),
        "Symbol": symbol,
        "Price": "1.10000" if symbol else "0.00",
        "Volume": "100" if symbol else "0",
        "Profit": f"{deal.amount:.2f}",
        "Storage": "0.00",
        "Commission": "0.00",
        "PositionID": str(deal.ticket) if symbol else "0",
        "Comment": deal.comment,
    }


def _user_fields(account: Account) -> Fields:
    first_name, _, last_name = account.name.partition(" ")
    return {
        "Login": str(account.login),
        "Group": account.group,
        "Rights": str(account.rights),
        "Name": account.name,
        "FirstName": first_name,
        "LastName": last_name,
        "Email": account.email,
        "Phone": account.phone,
        "Country": account.country,
        "Comment": account.comment,
        "Leverage": str(account.leverage),
        "Registration": str(int(_server_seconds(account.created_at))),
        "Balance": f"{account.balance:.2f}",
        "Credit": f"{account.credit:.2f}",
    }


def _group_fields(group: str) -> Fields:
    currency = MT5_GROUP_CURRENCIES[group]
    return {"Group": group, "Server": "1", "Currency": currency, "CurrencyDigits": "2", "AuthPasswordMin": "8"}


def _password_request(world: World, parameters: Parameters) -> tuple[Account, str, str]:
    login, kind, password = (parameters.get(name.title()) or parameters[name] for name in ("login", "type", "password"))
    return _account(world, login), PASSWORD_FIELDS[kind], password


def _strong(password: str) -> str:
    classes = ("[a-z]", "[A-Z]", "[0-9]", "[^a-zA-Z0-9]")
    if not 8 <= len(password) <= 16 or not all(re.search(each, password) for each in classes):
        raise Retcode(BAD_PASSWORD)
    return password
