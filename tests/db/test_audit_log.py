import json

import pytest

from cashier.db import audit
from cashier.db.transactions import transaction


def test_a_state_move_is_logged_once_it_has_committed_and_without_its_details(world, capsys):
    deposit = world.start_deposit()
    capsys.readouterr()
    with pytest.raises(ZeroDivisionError), transaction():
        audit.entered(deposit)
        raise ZeroDivisionError
    with world.app.test_request_context(headers={"X-Request-Id": "request-1234"}), transaction():
        audit.entered(deposit, name="Contoh Satu")
        assert capsys.readouterr().err == ""
    line = json.loads(capsys.readouterr().err)
    assert line.pop("time")
    assert line == {
        "level": "INFO",
        "logger": "cashier.audit",
        "message": f"deposits.{deposit.state}",
        "reference": deposit.reference,
        "request_id": "request-1234",
    }
