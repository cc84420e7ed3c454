import pytest

from models.policy import FIAT_IDR
from tests.support.browser import check_accessibility
from tests.support.wallets import SEGREGATED, announce, invest, new_plan, transfer, wallet_of


def test_each_tab_lists_its_own_kind_and_together_they_list_everything(world, sign_in):
    world.set_denomination(FIAT_IDR, deposit_instructions=SEGREGATED)
    wallet = wallet_of(world)
    deposits = [world.deposit(), world.deposit(account=wallet), announce(world, 200_000_000)]
    expected = {
        "Deposits": deposits,
        "Withdrawals": [world.withdraw(20)],
        "Transfers": [transfer(world, wallet, 10)],
        "Investments": [invest(world, new_plan(world))],
        "Adjustments": [],
    }
    expected["All"] = [row for rows in expected.values() for row in rows]
    client = sign_in(world.customer)
    listed = {
        tab.text: {link["href"].rpartition("/")[2] for link in client.visit(tab["href"]).page.select("a.item")}
        for tab in client.visit("/forex/history").page.select(".tabs a")
    }
    assert listed == {name: {row.reference for row in rows} for name, rows in expected.items()}


def test_an_empty_tab_says_so_and_investments_have_none_unless_offered(world, sign_in):
    world.start_deposit()
    response = sign_in(world.customer).visit("/forex/history?kind=transfer")
    assert "No transactions of this kind" in response.words
    assert [tab.text for tab in response.page.select(".tabs a")] == [
        "All",
        "Deposits",
        "Withdrawals",
        "Transfers",
        "Adjustments",
    ]


@pytest.mark.parametrize("language", ["id", "en"])
def test_every_tab_is_in_sight_on_a_phone(world, browse, language):
    new_plan(world)
    page = browse(world.customer, language=language)
    page.goto("/forex/history?kind=investment")
    check_accessibility(page)
    edges = page.eval_on_selector_all(".tabs a", "tabs => tabs.map(tab => tab.getBoundingClientRect().right)")
    assert len(edges) == 6
    assert max(edges) <= 360


def test_a_page_outside_the_menu_marks_the_tab_that_leads_to_it(world, sign_in):
    page = sign_in(world.customer).visit("/forex/statement").page
    assert [tab.text for tab in page.select(".tab-bar [aria-current]")] == ["History"]
