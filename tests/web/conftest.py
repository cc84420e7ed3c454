import pytest

from app import create_app
from models.base import db
from tests.web import samples


@pytest.fixture(scope="session")
def app_with_samples(migrated_app):
    app = create_app(migrated_app.extensions["settings"])
    app.testing = True
    app.extensions["security"].pwd_context = migrated_app.extensions["security"].pwd_context
    app.register_blueprint(samples.blueprint)
    yield app
    with app.app_context():
        db.engine.dispose()


@pytest.fixture
def app(app, app_with_samples, monkeypatch):
    """The real app, plus sample pages that use every part of the frame."""
    monkeypatch.setitem(app_with_samples.extensions, "settings", app.extensions["settings"])
    with app_with_samples.app_context():
        yield app_with_samples
