import pkgutil

import pytest

from bench.drill.judge.findings import Check, Finding, Harm, count_harms
from bench.drill.planted import patches
from bench.drill.planted.catalogue import PLANTED
from bench.drill.planted.trials import is_caught


@pytest.mark.parametrize("planted", PLANTED, ids=lambda planted: planted.patch.__name__)
def test_what_a_planted_fault_replaces_still_exists(planted, monkeypatch):
    targets = []
    monkeypatch.setattr(patches, "_set", lambda target, stand_in: targets.append(target))
    planted.patch()
    assert targets
    assert all(pkgutil.resolve_name(target) is not None for target in targets)


def test_a_fault_is_caught_only_by_its_own_finding_and_with_a_clean_control():
    planted = PLANTED[0]
    its_own = Finding(planted.harm, planted.check, "a movement", "")
    another = Finding(Harm.NEEDED_STAFF, Check.CLOSE, "a movement", "")
    assert is_caught(planted, [another, its_own], [])
    assert not is_caught(planted, [another], [])
    assert not is_caught(planted, [its_own], [another])


def test_a_movement_counts_once_under_its_worst_harm():
    harms = [("a", Harm.LOST), ("a", Harm.DUPLICATED), ("a", Harm.WRONG), ("b", Harm.WRONG), ("b", Harm.WRONG)]
    counted = count_harms(Finding(harm, Check.LEDGER, subject, "") for subject, harm in harms)
    assert counted == {"duplicated": 1, "wrong": 1, "stuck": 0, "lost": 0, "needed_staff": 0}
