"""The home page, the profile and the choice of language."""

from flask import Blueprint, abort, redirect, request, session
from flask.typing import ResponseReturnValue

from cashier.db.transactions import transaction
from cashier.users import recovery_codes
from cashier.web import language
from cashier.web.access import me, open_to_links, public, signed_in, visitor
from cashier.web.forms import render

blueprint = Blueprint("profile", __name__)


@blueprint.get("/")
@public
@open_to_links("GET")
def home() -> ResponseReturnValue:
    user = visitor()
    if user is None:
        return redirect("/login")
    return redirect("/admin" if user.is_staff else "/forex/dashboard")


@blueprint.get("/profile")
@signed_in
def show() -> ResponseReturnValue:
    return render("profile/show.html", user=me(), codes_left=me().tf_totp_secret and recovery_codes.count_left(me()))


@blueprint.post("/language")
@public
def choose_language() -> ResponseReturnValue:
    chosen = request.form.get("language", "")
    if chosen not in language.LANGUAGES:
        abort(400)
    if user := visitor():
        with transaction():
            user.language = chosen
    else:
        session[language.CHOSEN_BEFORE_SIGN_IN] = chosen
    language.remember(chosen)
    return redirect(request.form.get("next") or "/")  # the request checks allow only an address on this site
