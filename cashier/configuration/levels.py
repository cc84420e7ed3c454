"""Adding and changing verification levels."""

from flask_babel import gettext as _
from sqlalchemy import update

from cashier.configuration import edits
from cashier.configuration.edits import Change, Edit
from cashier.core.errors import Refused
from cashier.db.transactions import lock, lock_all
from models.base import db
from models.users import Level


def change_level(edit: Edit, level_id: int | None) -> Change:
    """Change a level, or add one if there is no id."""
    others = [level for level in lock_all(Level) if level.id != level_id]
    level = Level() if level_id is None else lock(Level, level_id)
    change = edits.apply(level, edit, f"level {level.name or edit.values['name']}")
    if any(other.name.casefold() == level.name.casefold() for other in others):
        raise Refused(_("%(name)s exists already.", name=level.name), "name", 409)
    if not level.is_starting and not any(other.is_starting for other in others):
        raise Refused(_("Customers must start somewhere. Make another level the starting one."), "is_starting")
    if change.new.get("is_starting"):
        unset = update(Level).where(Level.is_starting).values(is_starting=False)
        db.session.execute(unset, execution_options={"synchronize_session": False})
    db.session.add(level)
    return change
