"""The listings in the how-to for adding a page work together."""

import pytest
from jinja2 import ChoiceLoader, DictLoader

from app import create_app
from docs import pages
from models.base import db

HOW_TO = pages.ROOT / "docs/how-to/developers/add-a-page.md"


def defined_by(listing):
    names = {"__name__": __name__}
    exec(listing, names)
    return names


@pytest.fixture
def app(app):
    """The real app, with the how-to's view and template added."""
    view, (template,) = defined_by(pages.listings(HOW_TO, "python")[0]), pages.listings(HOW_TO, "jinja")
    extended = create_app(app.extensions["settings"], can_migrate=False, serves_api=False)
    extended.testing = True
    extended.register_blueprint(view["blueprint"], url_prefix="/admin")
    templates = extended.jinja_env
    templates.loader = ChoiceLoader([DictLoader({"admin/newcomers.html": template}), templates.loader])
    with extended.app_context():
        yield extended
        db.session.close()
        db.engine.dispose()


def test_the_view_and_template_pass_the_test_that_the_page_gives(sign_in):
    defined_by(pages.listings(HOW_TO, "python")[1])["test_support_sees_the_customers_and_no_staff"](sign_in)
