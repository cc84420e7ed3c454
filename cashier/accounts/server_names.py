"""Finding a server or a group from the name that a person, a file or MT5 gives."""

from flask_babel import gettext as _
from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from cashier.core.errors import Refused
from models.base import db
from models.servers import Group, Server

MOST_NEW_SERVERS = 20


def _find_server(name: str) -> Server | None:
    known = select(Server).where(func.lower(Server.name) == func.lower(name)).order_by(Server.name != name).limit(1)
    return db.session.scalar(known)


def known_server(name: str) -> Server:
    """Find the server with this name, in any case of letters, or refuse."""
    if server := _find_server(name):
        return server
    raise Refused(_("No server is named %(name)s. Check the spelling, or add it under Settings.", name=name), "server")


def server_named(name: str) -> Server:
    """Find the server with this name, or add one without credentials."""
    if not _find_server(name):
        db.session.execute(insert(Server).values(name=name).on_conflict_do_nothing())
    return known_server(name)


def is_demo_group(name: str) -> bool:
    return name.lower().startswith("demo")


def group_named(server_id: int | None, name: str | None) -> Group | None:
    return db.session.scalar(select(Group).where(Group.server_id == server_id, Group.name == name))


class Spellings:
    """Gives each server that a file names one spelling: the one in Kasir, or else the first in the file."""

    def __init__(self) -> None:
        self.new_servers: list[str] = []
        self._known = set(db.session.scalars(select(Server.name)))
        self._by_lower_case = {name.lower(): name for name in self._known}

    def of(self, name: str) -> str:
        if name in self._known:
            return name
        if name.lower() not in self._by_lower_case:
            self.new_servers.append(name)
        return self._by_lower_case.setdefault(name.lower(), name)

    def require_few_new(self) -> None:
        if len(self.new_servers) > MOST_NEW_SERVERS:
            raise Refused(
                _("The file names more than %(limit)s new servers. Check its Server column.", limit=MOST_NEW_SERVERS)
            )
