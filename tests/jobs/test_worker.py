"""What RQ's side of a worker does with a look."""

from threading import Event

import pytest
from rq.serializers import JSONSerializer

from cashier.db.enqueue import BACKGROUND, MONEY, enqueue_now, redis
from jobs.registry import JOBS, Job
from jobs.worker import _Worker


@pytest.mark.parametrize("queues", [[BACKGROUND], [MONEY, BACKGROUND]])
def test_a_job_of_another_release_holds_up_no_other_and_leaves_nothing_in_redis(app, monkeypatch, caplog, queues):
    has_looked = Event()
    monkeypatch.setitem(JOBS, "known", Job(has_looked.set, 0, None, 1))
    enqueue_now("of_another_release")
    enqueue_now("known")
    _Worker(queues, connection=redis(), serializer=JSONSerializer).work(burst=True, logging_level="WARNING")
    assert has_looked.wait(5)
    assert redis().keys("rq:job:*") + redis().keys("rq:queue:*") == []
    assert "of_another_release" in caplog.text
