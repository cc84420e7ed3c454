"""The verification levels, and what each allows."""

from typing import Any

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import lazy_gettext as _l
from wtforms import BooleanField, Field, SelectChoice, SelectMultipleField

from admin.settings.forms import SettingsForm
from cashier.configuration import saving
from cashier.configuration.parsing import read_name
from cashier.configuration.saving import Section
from cashier.controls import policy
from cashier.controls.permissions import Permission
from cashier.web.access import staff_only
from cashier.web.forms import ReadField, render
from models.base import db
from models.users import Feature, Level

blueprint = Blueprint("level_settings", __name__, url_prefix="/settings/levels")


class LevelForm(SettingsForm):
    name = ReadField(_l("Name of the level"), read_name)
    features = SelectMultipleField(
        _l("What it allows"), choices=[SelectChoice(feature.value, feature.value) for feature in Feature]
    )
    is_starting = BooleanField(_l("New customers start at this level"))

    def meant(self, field: Field) -> Any:
        if field is self.features:
            return [feature.value for feature in Feature if feature in (field.data or ())]
        return super().meant(field)


@blueprint.get("")
@staff_only(Permission.ADMINISTER)
def index() -> ResponseReturnValue:
    return render("admin/settings/levels.html", levels=policy.levels())


@blueprint.route("/new", methods=["GET", "POST"])
@blueprint.route("/<int:level_id>", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def edit(level_id: int | None = None) -> ResponseReturnValue:
    level = None if level_id is None else db.get_or_404(Level, level_id)
    form = LevelForm(level or {})
    if form.saved_by(lambda edit: saving.save(Section.LEVEL, edit, level_id=level_id)):
        return redirect(url_for(".index"))
    return render("admin/settings/level.html", form=form, level=level, features=list(Feature))
