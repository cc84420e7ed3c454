"""The frame that every page is built in."""

from flask import Flask
from flask_babel import Babel

from cashier.settings import Settings


def init_app(app: Flask, settings: Settings) -> None:
    Babel(app, default_locale="en")
