import socket
import subprocess
import sys

import psutil
import psycopg
import pytest
import redis

from sandbox.demo.errors import CannotStart
from sandbox.demo.servers import Postgres, Redis, free_port, is_free

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def private_postgres(tmp_path_factory):
    closed = tmp_path_factory.mktemp("closed")
    closed.chmod(0o700)
    with Postgres(closed / ("a long folder name " * 10), durable=False) as server:
        yield server
    assert closed.stat().st_mode & 0o777 == 0o700


def test_postgres_keeps_committed_rows_through_a_crash(private_postgres):
    url = private_postgres.create_database("kept")
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE notes AS SELECT lower('É') AS note")
    private_postgres.kill()
    private_postgres.start()
    with psycopg.connect(private_postgres.create_database("copy", template="kept")) as connection:
        assert connection.execute("SELECT note FROM notes").fetchall() == [("é",)]
    assert "automatic recovery" in private_postgres.log.read_text()


def test_postgres_refuses_a_wrong_password(private_postgres):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(private_postgres.url, password="wrong")


def test_redis_needs_its_password_and_restarts_at_the_same_address(tmp_path):
    with Redis(tmp_path) as server:
        url = server.url
        with pytest.raises(redis.AuthenticationError):
            redis.Redis.from_url(f"redis://127.0.0.1:{server.port}").ping()
        server.kill()
        server.start()
        assert redis.Redis.from_url(url).ping()


def test_a_server_that_cannot_start_shows_its_log(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CannotStart, match="already in use"):
        Redis(tmp_path, port=taken.getsockname()[1]).start()


def test_no_server_outlives_a_parent_that_is_killed(tmp_path):
    script = (
        "import sys; from sandbox.demo.servers import Postgres, Redis\n"
        "with Postgres(sys.argv[1], durable=False), Redis(sys.argv[1]): print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        descendants = psutil.Process(parent.pid).children(recursive=True)
        assert {"postgres", "redis-server"} <= {process.name() for process in descendants}
        parent.kill()
    _, left = psutil.wait_procs(descendants, timeout=10)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


def test_a_free_port_is_not_given_out_twice():
    ports = {free_port() for _ in range(500)}
    assert len(ports) == 500
    assert all(map(is_free, ports))
