"""Two members of staff at the review queue, who click everything twice."""

import pytest


class ReviewQueue:
    def __init__(self, world, sign_in):
        self.world = world
        self.first, self.second = sign_in(world.staff), sign_in(world.second_staff)

    def url(self, kind=None):
        """Return the address of the only open item, or of the only one of this kind."""
        (item,) = [item for item in self.world.open_items() if kind in (None, item.kind)]
        return f"/admin/review/{item.id}"

    def use(self, button, kind=None, **fields):
        self._click_twice(self.first, button, kind, reason="checked with the provider", **fields)

    def confirm(self, kind=None):
        self._click_twice(self.second, "Confirm", kind)

    def _click_twice(self, client, button, kind, **fields):
        page = client.visit(self.url(kind))
        for _ in range(2):
            client.submit(page, button, **fields)
        self.world.run_jobs()


@pytest.fixture
def queue(world, sign_in):
    return ReviewQueue(world, sign_in)
