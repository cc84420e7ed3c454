import os
import signal
import time

import psutil
import pytest

from sandbox.demo.errors import CannotStart
from sandbox.demo.processes import Supervisor

pytestmark = pytest.mark.slow

ENVIRONMENT = {"PATH": os.defpath, "WORD": "hello"}


def eventually(condition):
    for _ in range(1000):
        if condition():
            return True
        time.sleep(0.02)
    return False


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def supervisor(tmp_path):
    with Supervisor(tmp_path, restart_seconds=0.02, stop_grace_seconds=0.2) as running:
        yield running


def test_a_killed_process_comes_back_with_its_environment_and_log(supervisor):
    log = supervisor.start("talker", ["sh", "-c", "echo $WORD; exec sleep 60"], ENVIRONMENT).log
    assert eventually(lambda: log.read_text() == "hello\n")
    supervisor.signal("talker", signal.SIGKILL)
    assert eventually(lambda: log.read_text() == "hello\nhello\n")


def test_stopping_ends_a_stubborn_process_and_its_children(supervisor):
    child = supervisor.start("stubborn", ["sh", "-c", "trap '' TERM; sleep 60 & echo $!; wait"], ENVIRONMENT)
    assert eventually(child.log.read_text)
    supervisor.stop("stubborn")
    assert child.process.returncode == -signal.SIGKILL
    assert eventually(lambda: is_gone(int(child.log.read_text())))
    assert supervisor.children == {}


def test_a_frozen_process_still_gets_to_stop_cleanly(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        script = "trap 'exit 0' TERM; echo ready; while :; do sleep 0.05; done"
        child = supervisor.start("frozen", ["sh", "-c", script], ENVIRONMENT)
        assert eventually(child.log.read_text)
        supervisor.signal("frozen", signal.SIGSTOP)
    assert child.process.returncode == 0


def test_a_failed_one_off_command_shows_what_it_printed(supervisor):
    with pytest.raises(CannotStart, match=r"(?s)release failed.*no such table"):
        supervisor.run("release", ["sh", "-c", "echo no such table; exit 1"], ENVIRONMENT)
