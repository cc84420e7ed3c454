"""The MT5 servers and their groups."""

from urllib.parse import urlsplit

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.orm import selectinload
from wtforms import PasswordField, SelectChoice, SelectField

from admin.notices import flash_result
from admin.settings.forms import LongTextField, SettingsForm, whole_number
from cashier.configuration import saving, servers
from cashier.configuration.denominations import all_denominations
from cashier.configuration.parsing import read_certificates, read_name, read_url
from cashier.configuration.saving import Section
from cashier.controls.permissions import Permission
from cashier.core.errors import Refused
from cashier.parsing.text import read_digits
from cashier.web.access import me, staff_only
from cashier.web.forms import ReadField, render
from cashier.web.headers import ORIGIN
from models.base import db
from models.policy import FIAT_USD
from models.servers import Group, Server

blueprint = Blueprint("server_settings", __name__, url_prefix="/settings/servers")

NEW_SERVER = {"connections": 4, "demo_pool_target": 0, "live_pool_target": 0}


def _read_terminal_url(text: str) -> str:
    url = read_url(text)
    parts = urlsplit(url)
    if not ORIGIN.fullmatch(f"{parts.scheme}://{parts.netloc}"):
        raise Refused(_("A browser cannot show a terminal from this host. Check its spelling."))
    return url


class ServerForm(SettingsForm):
    name = ReadField(_l("Server name"), read_name)
    terminal_url = ReadField(_l("Own web terminal"), _read_terminal_url, optional=True)
    api_url = ReadField(_l("Web API address"), read_url, optional=True)
    manager_login = ReadField(_l("Manager login"), read_digits, optional=True)
    manager_password = PasswordField(_l("Manager password"))
    ca_pem = LongTextField(_l("Private certificate authority"), read_certificates, longest=20_000)
    connections = whole_number(_l("Connections for each worker"), 1, 32)
    rate_symbol = ReadField(_l("USD/IDR symbol"), read_name, optional=True)
    demo_pool_target = whole_number(_l("DEMO logins to keep in stock"), 0, 100_000)
    demo_pool_group = ReadField(_l("Group for new DEMO logins"), read_name, optional=True)
    live_pool_target = whole_number(_l("LIVE logins to keep in stock"), 0, 100_000)
    live_pool_group = ReadField(_l("Group for new LIVE logins"), read_name, optional=True)
    next_login = whole_number(_l("Next login to create"), 1, 10**12 - 1, optional=True)


class GroupForm(SettingsForm):
    name = ReadField(_l("Group name"), read_name)
    denomination = SelectField(_l("Denomination"))
    multiplier = whole_number(_l("Multiplier"), 1, 1_000_000)

    def prepare(self, row: object) -> None:
        self.denomination.choices = [SelectChoice(each.code, each.code) for each in all_denominations()]


@blueprint.get("")
@staff_only(Permission.ADMINISTER)
def index() -> ResponseReturnValue:
    rows = db.session.scalars(select(Server).options(selectinload(Server.groups)).order_by(Server.name)).all()
    return render("admin/settings/servers.html", servers=rows, lacks_its_pool_group=servers.lacks_its_pool_group)


@blueprint.route("/new", methods=["GET", "POST"])
@blueprint.route("/<int:server_id>", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def edit(server_id: int | None = None) -> ResponseReturnValue:
    server = None if server_id is None else db.get_or_404(Server, server_id)
    form = ServerForm(server or NEW_SERVER)
    if form.saved_by(lambda edit: saving.save(Section.SERVER, edit, server_id=server_id)):
        return redirect(url_for(".index"))
    # the form never shows it again, and saving without it would silently keep the old one
    if form.manager_password.data:
        form.manager_password.errors = [*form.manager_password.errors, _("Type the password again.")]
    return render("admin/settings/server.html", form=form, server=server)


@blueprint.route("/<int:server_id>/groups/new", methods=["GET", "POST"])
@blueprint.route("/<int:server_id>/groups/<int:group_id>", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def edit_group(server_id: int, group_id: int | None = None) -> ResponseReturnValue:
    server = db.get_or_404(Server, server_id)
    its_own = select(Group).where(Group.id == group_id, Group.server_id == server_id)
    group = None if group_id is None else db.one_or_404(its_own)
    wanted_name = server.live_pool_group if servers.lacks_its_pool_group(server) else None
    form = GroupForm(group or {"name": wanted_name, "multiplier": 1, "denomination": FIAT_USD})
    if form.saved_by(lambda edit: saving.save(Section.GROUP, edit, server_id=server_id, group_id=group_id)):
        return redirect(url_for(".index"))
    return render("admin/settings/group.html", form=form, server=server, group=group)


@blueprint.post("/<int:server_id>/groups/<int:group_id>/remove")
@staff_only(Permission.ADMINISTER)
def remove_group(server_id: int, group_id: int) -> ResponseReturnValue:
    servers.remove_group(server_id, group_id, me())
    flash_result(_("The group is removed."))
    return redirect(url_for(".index"))
