"""A client for the MetaTrader 5 Web API."""

from cashier.gateways.mt5.connection import Connection
from cashier.gateways.mt5.errors import Mt5Error, NotSent, Rejected, SignInRefused
from cashier.gateways.mt5.passwords import new_password
from cashier.gateways.mt5.pool import Pool
from cashier.gateways.mt5.records import Deal, Mt5Account, Mt5Group, Mt5User, Quote
from cashier.gateways.mt5.wire import Endpoint
from cashier.gateways.urls import check_url

__all__ = [
    "Connection",
    "Deal",
    "Endpoint",
    "Mt5Account",
    "Mt5Error",
    "Mt5Group",
    "Mt5User",
    "NotSent",
    "Pool",
    "Quote",
    "Rejected",
    "SignInRefused",
    "check_url",
    "new_password",
]
