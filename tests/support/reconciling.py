"""Running `kasir reconcile` and `kasir settlement import` in the test's own process."""

import pytest

from admin.commands import reconcile, settlement
from cashier.core.settings import settings
from cashier.withdrawals import approval
from models.base import db

EXPORTS = {"xendit": "xendit/transactions", "midtrans": "midtrans/transactions"}


class Reconciler:
    def __init__(self, world, folder):
        self.world, self.folder = world, folder

    def _invoke(self, command, arguments, exit_code):
        db.session.rollback()
        with self.world.app.app_context():
            result = self.world.app.test_cli_runner().invoke(command, arguments, catch_exceptions=False)
        db.session.expire_all()
        assert result.exit_code == exit_code, result.output
        return result.output

    def reconcile(self, *options, exit_code=0):
        return self._invoke(reconcile.command, options, exit_code)

    def import_report(self, content, *options, exit_code=0):
        path = self.folder / "report.csv"
        path.write_text(content)
        return self._invoke(settlement.command, ["import", str(path), *options], exit_code)

    def export(self, name):
        """Return the export that a provider's dashboard gives."""
        return self.world.sandbox.settlement_file(EXPORTS.get(name, name)).decode()

    def pay_out(self, withdrawal):
        approval.approve(withdrawal.id, self.world.staff)
        self.world.run_until(lambda: withdrawal.state == "paid")
        return withdrawal

    def open_kinds(self):
        return sorted(item.kind for item in self.world.open_items())


@pytest.fixture
def reconciler(world, tmp_path):
    settings().mt5_quiet_seconds = 0.001
    return Reconciler(world, tmp_path)
