from dataclasses import replace
from decimal import Decimal

from cashier.core.references import new_token
from cashier.core.times import WIB
from cashier.investments import plans
from models.accounts import Account, AccountType
from models.investments import Investment, Plan
from models.users import StaffRole
from tests.support.wallets import DRAFT, SETTLING, age, held, invest, new_plan

PLAN = {"name": "Sample plan", "minimum": "10", "maximum": "1.000", "durations": "30, 90", "terms": "Sample <b>terms."}
TAB = ".tab-bar [href='/forex/investments']"


def test_from_a_new_plan_to_a_paid_result(world, keeper, sign_in):
    customer, first, second = map(sign_in, (world.customer, world.staff, world.second_staff))
    world.deposit()
    first.submit("/admin/investments/plans/new", **PLAN)
    (plan,) = world.all(Plan)
    for url in ("/forex/investments", f"/forex/investments/plans/{plan.id}"):
        assert not customer.visit(url, expect=404).page.select(TAB)
    first.submit(f"/admin/investments/plans/{plan.id}", enabled=True)
    assert "USD 1,000.00" in customer.visit("/forex/investments").words

    form = customer.visit(f"/forex/investments/plans/{plan.id}")
    assert "Sample <b>terms." in form.words
    assert "Accept the terms" in customer.submit(form, amount="100", expect=422).words
    review = customer.submit(form, amount="100", duration=90, accepted=True)
    assert ("you can lose all of it" in review.words, world.all(Investment)) == (True, [])
    url, again = (customer.submit(review, "Invest now").path for _ in range(2))
    world.run_jobs()
    (investment,) = world.all(Investment)
    assert (again, investment.terms.version) == (url, 1)
    assert "You can cancel until" in customer.visit(url).words

    age(world, investment, 90)
    day = f"{investment.matures_at.astimezone(WIB):%Y-%m-%d}"
    cohort = {"duration": 90, "maturing_from": day, "maturing_until": day, "evidence": "Fund report 7"}
    bulk_url = f"/admin/investments/plans/{plan.id}/results"
    assert "from −100" in first.submit(bulk_url, percent="-101", expect=422, **cohort).words
    recorded = first.submit(bulk_url, percent="-12,5 %", **cohort)
    assert "12.50" not in customer.visit(url).words
    assert "−USD 12.50" in second.visit("/admin/investments").words
    second.submit(recorded.path, "Confirm the results")
    world.run_jobs(*SETTLING)
    assert "−USD 12.50 Returned to the account USD 87.50 Evidence Fund report 7" in customer.visit(url).words
    history = customer.visit("/forex/history").words
    assert "−USD 100.00 Completed" in history
    assert "+USD 87.50 Completed" in history
    assert held(world) == 300

    first.submit(f"/admin/investments/plans/{plan.id}", enabled=False)
    assert customer.visit("/forex/investments").page.select(TAB)
    sign_in(world.new_customer()).visit(url, expect=404)


def test_terms_that_changed_while_the_form_was_open_need_a_new_tick(world, sign_in):
    world.deposit()
    plan, client = new_plan(world), sign_in(world.customer)
    form = client.visit(f"/forex/investments/plans/{plan.id}")
    plans.save(plan.id, replace(DRAFT, terms="Other terms."), world.staff)
    refused = client.submit(form, amount="100", accepted=True, expect=409)
    assert "Other terms." in refused.words
    client.submit(refused, expect=422)
    client.submit(client.submit(refused, accepted=True), "Invest now")
    assert [(each.terms.version, each.principal) for each in world.all(Investment)] == [(2, 100)]


def test_a_post_naming_a_demo_account_invests_nothing(world, keeper, sign_in):
    world.deposit()
    plan, client = new_plan(world), sign_in(world.customer)
    demo = world.add(Account(customer=world.customer, type=AccountType.DEMO, balance=10_000))
    url = f"/forex/investments/plans/{plan.id}"
    fields = {"amount": "100", "duration": 30, "version": 1, "accepted": "y", "token": new_token()}
    fields["step"] = "confirm"
    assert "practice money" in client.forge(url, account=demo.id, expect=422, **fields).words
    client.forge(url, account=world.new_account().id, expect=404, **fields)
    assert (world.all(Investment), demo.balance) == ([], 10_000)
    client.forge(url, account=world.account.id, expect=302, **fields)


def test_staff_record_one_result_or_cancel_and_support_only_looks(world, sign_in):
    world.deposit()
    plan = new_plan(world)
    one, other = (f"/admin/investments/{invest(world, plan).reference}" for _ in range(2))
    finance, support = (sign_in(world.new_staff(role)) for role in (StaffRole.FINANCE, StaffRole.SUPPORT))
    assert not support.visit(one).page.select("main form")
    for url in (one, f"{one}/cancel", f"/admin/investments/plans/{plan.id}/results"):
        support.forge(url, expect=403)
    finance.visit(f"/admin/investments/plans/{plan.id}", expect=403)

    assert "cannot exceed" in finance.submit(one, "Record the result", result="-101", evidence="S", expect=422).words
    recorded = finance.submit(one, "Record the result", result="7,25", evidence="Statement")
    assert "+USD 7.25 waits for a second person" in finance.visit(one).words
    assert "Declined" in finance.submit(recorded, "Decline this record").words
    finance.submit(other, "Cancel this investment", reason="Plan closed")
    world.run_jobs()
    assert "Plan closed" in sign_in(world.customer).visit(other.replace("admin", "forex")).words
    assert held(world) == Decimal("212.50")


def test_a_refund_for_lack_of_a_result_is_listed_until_staff_acknowledge_it(world, sign_in):
    world.deposit()
    investment, client = invest(world, new_plan(world)), sign_in(world.staff)
    age(world, investment, 40)
    world.run_jobs(*SETTLING)
    assert investment.reference in client.visit("/admin/investments?show=alarmed").words
    assert "If its principal was refunded, acknowledge" in client.visit("/admin").words
    listed = client.submit(f"/admin/investments/{investment.reference}", "Acknowledge the alarm")
    assert "No investments in this list" in listed.words


def test_a_bad_plan_is_refused_on_its_field(world, sign_in):
    client = sign_in(world.staff)
    new_plan(world, name="Taken")
    for name, value, status in (
        ("maximum", "5", 422),
        ("minimum", "x", 422),
        ("durations", "a", 422),
        ("name", "Taken", 409),
    ):
        page = client.submit("/admin/investments/plans/new", expect=status, **PLAN | {name: value}).page
        assert [error["id"] for error in page.select(".field-error")] == [f"{name}-error"]
