"""create_app() and the `kasir` command: wiring only.

Loading the app takes over a second, and `kasir --help` needs none of it. So each function imports what it uses.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from flask import Flask

from cashier.cli.discovery import modules_of
from cashier.cli.main import Kasir

if TYPE_CHECKING:
    from cashier.core.settings import Settings

ROOT = Path(__file__).resolve().parent


def exported(package: str, name: str) -> list[Any]:
    """Return the distinct values that the package's modules export under this name."""
    return list(dict.fromkeys(getattr(module, name) for module in modules_of(package) if hasattr(module, name)))


def create_app(settings: "Settings | None" = None, *, can_migrate: bool = True, serves_api: bool = True) -> Flask:
    from cashier.core import logs, startup
    from cashier.db.enqueue import connect_redis
    from cashier.web import setup
    from cashier.web.application import Application
    from models.base import db

    settings = settings or startup.load_settings()
    logs.configure()
    startup.announce_exceptions(settings)
    app = Application("kasir", root_path=str(ROOT))
    app.config.update(
        SECRET_KEY=settings.secret_key.get_secret_value(),
        SQLALCHEMY_DATABASE_URI=settings.database_url,
        SQLALCHEMY_ENGINE_OPTIONS=startup.engine_options(settings),
    )
    app.extensions.update(settings=settings, cipher=startup.cipher(settings), redis=connect_redis(settings.redis_url))
    modules_of("models")
    modules_of("jobs")  # importing them declares the jobs, so that the rules can enqueue each by name
    db.init_app(app)
    with app.app_context():
        startup.guard_database(db.engine, settings)
    if can_migrate:
        from flask_migrate import Migrate  # Alembic would add 8 MB to every process

        Migrate(app, db, directory=str(ROOT / "migrations"), render_as_batch=False)
    setup.init_app(app, settings)
    for blueprint in exported("cashier.views", "blueprint"):
        app.register_blueprint(blueprint)
    for blueprint in exported("admin", "blueprint"):
        app.register_blueprint(blueprint, url_prefix=f"/admin{blueprint.url_prefix or ''}")
    if serves_api:
        from cashier.api import setup as api  # its libraries would slow the start of every command and worker

        api.init_app(app)
    return app


def create_serving_app() -> Flask:
    from cashier.core import startup

    app = create_app(can_migrate=False)
    startup.spare_from_garbage_collection(serves_pages=True)
    return app


def create_command_app(settings: "Settings | None" = None) -> Flask:
    command = click.get_current_context().find_root().invoked_subcommand
    return create_app(settings, can_migrate=command == "db", serves_api=False)


cli = Kasir(create_command_app)

if __name__ == "__main__":
    cli(prog_name="kasir")
