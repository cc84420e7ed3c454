"""The pool's stock, and importing logins into it."""

from io import BytesIO

from flask import Blueprint, flash, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_wtf.file import FileField, FileRequired
from sqlalchemy import select
from sqlalchemy.orm import selectinload
from wtforms import SelectChoice, SelectField

from admin.account_forms import TYPES
from admin.notices import flash_result
from cashier.account_admin import pool_import, uploads
from cashier.accounts import login_checks, pool_stock
from cashier.controls.permissions import Permission
from cashier.web.access import me, staff_only, upload_limit
from cashier.web.body_limits import keep_uploads_in_memory
from cashier.web.forms import Form, refusals, render
from cashier.web.paging import paginate
from cashier.web.rate_limits import limiter
from models.accounts import UNFIT, Account, AccountType
from models.base import db
from models.servers import Server

blueprint = Blueprint("admin_pool", __name__)
blueprint.url_value_preprocessor(keep_uploads_in_memory)


class TypeForm(Form):
    type = SelectField(
        _l("Type of rows that name none"),
        choices=[SelectChoice("", _l("Every row names its type")), *TYPES],
        default="",
    )

    @property
    def default_type(self) -> AccountType | None:
        return AccountType(self.type.data) if self.type.data else None


class UploadForm(TypeForm):
    file = FileField(_l("CSV or xlsx file"), [FileRequired()])


def _page(form: UploadForm) -> ResponseReturnValue:
    unfit = select(Account).where(pool_stock.predicate(UNFIT), Account.customer_id.is_(None))
    refilled = select(Server).where(Server.demo_pool_target + Server.live_pool_target > 0).order_by(Server.name)
    return render(
        "admin/accounts/pool.html",
        form=form,
        levels=pool_stock.levels(),
        most_counted=pool_stock.MOST_COUNTED,
        unchecked=pool_stock.unchecked(),
        unfit=paginate(unfit.options(selectinload(Account.server)), Account.id),
        refilled=db.session.scalars(refilled).all(),
    )


@blueprint.get("/forex/pool")
@staff_only(Permission.VIEW)
def show() -> ResponseReturnValue:
    return _page(UploadForm())


@blueprint.post("/forex/pool")
@staff_only(Permission.OPERATE)
@upload_limit(uploads.MOST_STAGED_BYTES)
@limiter.limit("20/minute")
def preview() -> ResponseReturnValue:
    form = UploadForm()
    if form.validate_on_submit():
        with refusals(form, "file"):
            content = form.file.data.read()
            found = pool_import.preview(BytesIO(content), form.default_type)
            staged_id = uploads.stage(content, me()) if found.new and not found.faults.found else None
            page = render("admin/accounts/preview.html", form=form, found=found, staged_id=staged_id)
            return page, 422 if found.faults.found else 200
    return _page(form)


@blueprint.post("/forex/pool/import/<int:staged_id>")
@staff_only(Permission.OPERATE)
def load(staged_id: int) -> ResponseReturnValue:
    form = TypeForm()
    form.require_valid()
    added = pool_import.load(pool_import.preview(uploads.fetch(staged_id, me()), form.default_type), me())
    uploads.discard(staged_id)
    flash_result(_("Logins added to the pool: %(count)s.", count=added))
    return redirect(url_for(".show"))


@blueprint.post("/forex/pool/check")
@staff_only(Permission.OPERATE)
def check_again() -> ResponseReturnValue:
    login_checks.check_again()
    flash(_("MT5 will be asked again in a moment."), "info")
    return redirect(url_for(".show"))
