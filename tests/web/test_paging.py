from datetime import timedelta

import pytest
from sqlalchemy import select
from werkzeug.exceptions import BadRequest

from cashier.core.times import now
from cashier.web.paging import paginate
from models.base import db
from models.users import User


@pytest.fixture
def users(app):
    start = now()
    times = [start + timedelta(microseconds=number * 5 % 3) for number in range(8)]  # ties, and not in id order
    rows = [User(email=f"{n}@example.com", fs_uniquifier=str(n), created_at=time) for n, time in enumerate(times)]
    db.session.add_all(rows)
    db.session.commit()
    return rows


def page_at(app, url, *keys, query=None, **options):
    with app.test_request_context(url):
        return paginate(select(User) if query is None else query, *keys, **options)


@pytest.mark.parametrize("descending", [True, False])
@pytest.mark.parametrize("size", [1, 3, 4, 8])
@pytest.mark.parametrize("names", [["id"], ["created_at", "id"]])
def test_walking_forwards_and_back_shows_each_row_once_and_keeps_the_filters(app, users, names, size, descending):
    def walk(url, link):
        while url:
            assert url.startswith("/list?state=a&state=b+c")
            page = page_at(app, url, *(getattr(User, name) for name in names), size=size, descending=descending)
            yield url, page.rows
            url = getattr(page, link)

    forwards = list(walk("/list?state=a&state=b+c", "next_url"))
    expected = sorted(users, key=lambda user: [getattr(user, name) for name in names], reverse=descending)
    assert [rows for _, rows in forwards] == [expected[start : start + size] for start in range(0, 8, size)]
    assert [rows for _, rows in walk(forwards[-1][0], "previous_url")] == [rows for _, rows in forwards[::-1]]


def test_a_query_for_several_columns_gives_just_those(app, users):
    (row,) = page_at(app, "/", User.id, query=select(User, User.email), size=1)
    assert (tuple(row), row.email) == ((users[-1], "7@example.com"), "7@example.com")


def test_a_page_past_the_end_leads_back_to_the_start(app, users):
    page = page_at(app, "/list?after=0", User.id)
    assert (list(page), page.previous_url, page.next_url) == ([], "/list", None)


@pytest.mark.parametrize("cursor", ["x", "1", "1_2_3", f"1_{2**63}", f"{2**62}_1", "9" * 5000])
def test_a_mangled_cursor_is_a_bad_request(app, cursor):
    with pytest.raises(BadRequest):
        page_at(app, f"/?after={cursor}", User.created_at, User.id)
