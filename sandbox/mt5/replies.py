"""MT5's return codes."""

from typing import Any

from aiohttp import web

from sandbox.wire import json_reply

INVALID, NO_PERMISSION, NOT_FOUND = 3, 8, 13
LOGIN_TAKEN, BAD_PASSWORD, MONEY_LIMIT, NO_MONEY = 3004, 3006, 4005, 10019
TEXTS = {
    0: "Done",
    1: "OK/None",
    INVALID: "Invalid parameters",
    NO_PERMISSION: "Not enough permissions",
    NOT_FOUND: "Not found",
    LOGIN_TAKEN: "Account already exists",
    BAD_PASSWORD: "Invalid account password",
    MONEY_LIMIT: "Money limit reached",
    NO_MONEY: "Not enough money",
}


class Retcode(Exception):
    def __init__(self, code: int) -> None:
        self.code = code


def retcode_reply(code: int, **fields: Any) -> web.Response:
    return json_reply({"retcode": f"{code} {TEXTS.get(code, 'Error')}", **fields})
