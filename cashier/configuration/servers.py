"""Adding and changing MT5 servers and their groups."""

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm.attributes import flag_modified

from cashier.configuration import edits
from cashier.configuration.edits import Change, Edit
from cashier.core import rehearsal
from cashier.core.errors import Refused
from cashier.core.settings import settings
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.locks import Lock, acquire
from cashier.db.queries import any_row
from cashier.db.transactions import transaction
from models.accounts import Account, Keeper
from models.audit import Event
from models.base import db
from models.servers import Group, Server
from models.users import User


def change_server(edit: Edit, server_id: int | None) -> Change:
    """Change a server, or add one if there is no id. An edit with no password keeps the stored one."""
    acquire(Lock.SERVERS)  # some checks span servers
    server = Server() if server_id is None else edits.locked(Server, Server.id == server_id)
    subject = f"server {server.name or edit.values['name']}"
    change = edits.apply(server, edit, subject)
    _require_alone(server)
    _set_credentials(server, edit.password, has_moved=bool({"api_url", "manager_login"} & set(change.new)))
    _require_refillable(server)
    if edit.password:
        edits.record(subject, edit.by, {}, {"manager_password": "replaced"})
    db.session.add(server)
    db.session.flush()
    if server.api_url:
        flag_modified(server, "manager_password")  # see cashier.providers.mt5_servers.pool_for
        enqueue(f"operations:{server.id}")
        if not change.new and not edit.password:  # staff save an unchanged server to retry a refused sign-in
            audit.record(Event.SERVER_RECONNECTED, edit.by, server=server.name)
    return change


def change_group(edit: Edit, server_id: int, group_id: int | None) -> Change:
    acquire(Lock.SERVERS)
    server = db.session.get_one(Server, server_id)
    group = Group(server_id=server_id) if group_id is None else _lock_group(server_id, group_id)
    old_name = group.name
    change = edits.apply(group, edit, f"group {old_name or edit.values['name']} on {server.name}")
    if any(other is not group and other.name.casefold() == group.name.casefold() for other in server.groups):
        raise Refused(_("%(name)s exists already.", name=group.name), "name", 409)
    if group_id and change.new and _keeps_accounts(Account.group_id == group_id):
        message = _("MT5 keeps accounts in this group, so this cannot change: their money would change value.")
        raise Refused(message, next(iter(change.new)), 409)
    if group_id and "name" in change.new:
        _require_not_pool_group(server, old_name)
    db.session.add(group)
    return change


def remove_group(server_id: int, group_id: int, by: User) -> None:
    with transaction():
        acquire(Lock.SERVERS)
        group = _lock_group(server_id, group_id)
        if any_row(Account.group_id == group_id):
            raise Refused(_("Accounts belong to this group, so it cannot be removed."), status=409)
        _require_not_pool_group(group.server, group.name)
        old = {"name": group.name, "denomination": group.denomination, "multiplier": group.multiplier}
        edits.record(f"group {group.name} on {group.server.name}", by, old, {})
        db.session.delete(group)


def _lock_group(server_id: int, group_id: int) -> Group:
    return edits.locked(Group, (Group.id == group_id) & (Group.server_id == server_id))


def _keeps_accounts(where: ColumnElement[bool]) -> bool:
    is_kept = (Account.keeper == Keeper.MT5) | Account.changing_keeper
    return any_row(where, is_kept, Account.deleted_at.is_(None))


def _require_alone(server: Server) -> None:
    for other in db.session.scalars(select(Server).where(Server.id != server.id)):
        if other.name.casefold() == server.name.casefold():
            raise Refused(_("%(name)s exists already.", name=other.name), "name", 409)
        if other.rate_symbol and server.rate_symbol:
            raise Refused(
                _("The rate already comes from %(name)s. Clear it there first.", name=other.name), "rate_symbol"
            )


def _set_credentials(server: Server, new_password: str | None, *, has_moved: bool) -> None:
    if not (server.api_url or server.manager_login or new_password):
        if server.manager_password and _keeps_accounts(Account.server_id == server.id):
            raise Refused(_("MT5 keeps accounts on this server, so its credentials cannot be removed."), "api_url", 409)
        if server.rate_symbol:
            raise _needs_credentials("rate_symbol")
        server.manager_password = None
        return
    for name in ("api_url", "manager_login"):
        if not getattr(server, name):
            raise Refused(_("The address, manager and password go together. Fill in all three, or none."), name)
    # The stored password must not be tried on another host by someone who does not know it.
    if has_moved and not new_password:
        raise Refused(_("Enter the password for this address and manager."), "manager_password")
    if new_password:
        _require_rehearsal_apart(new_password)
    server.manager_password = new_password or server.manager_password


def _require_rehearsal_apart(password: str) -> None:
    """Refuse a real server in a rehearsal, where made-up payments would reach it, and the sandbox's outside one."""
    if settings().rehearsal and not rehearsal.is_marked(password):
        message = _("A rehearsal connects only to the sandbox. Enter the password in SANDBOX_MT5_PASSWORD.")
        raise Refused(message, "manager_password")
    if rehearsal.is_marked(password) and not settings().rehearsal:
        raise Refused(_("This is a rehearsal's password. Enter the one for your real server."), "manager_password")


def _require_refillable(server: Server) -> None:
    for kind in ("demo", "live"):
        if getattr(server, f"{kind}_pool_target"):
            if not server.api_url:
                raise _needs_credentials(f"{kind}_pool_target")
            for name in (f"{kind}_pool_group", "next_login"):
                if not getattr(server, name):
                    raise Refused(_("Kasir needs this to create logins."), name)
    if server.groups and lacks_its_pool_group(server):
        raise Refused(_("Add this group to the server first, so that its currency is known."), "live_pool_group")


def lacks_its_pool_group(server: Server) -> bool:
    """Return True if the server's LIVE pool group has not been added yet, as on a new server.

    No LIVE login is created until the group is added with its currency.
    """
    return bool(server.live_pool_group) and server.live_pool_group not in [group.name for group in server.groups]


def _require_not_pool_group(server: Server, name: str) -> None:
    if server.live_pool_group == name:
        raise Refused(_("New LIVE logins are created in this group. Choose another for them first."), status=409)


def _needs_credentials(field: str) -> Refused:
    return Refused(_("This needs the Web API credentials."), field)
