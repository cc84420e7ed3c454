from datetime import timedelta
from urllib.parse import quote

import pytest

from cashier.core.periods import today
from cashier.deposits import fixed_vas
from cashier.history import labels
from cashier.withdrawals import approval
from models.audit import Event
from models.deposits import Deposit, DepositState, FixedVa
from models.ledger import Book
from models.monitoring import Note
from models.operations import Flow, Operation
from models.users import StaffRole
from models.withdrawals import WithdrawalState


@pytest.fixture
def staff(world, sign_in):
    return sign_in(world.staff)


def search(client, typed, expect=200):
    return client.visit(f"/admin/search?q={quote(typed)}", expect=expect)


def test_a_customer_is_found_however_they_are_named(world, staff):
    world.new_customer(name="Demo Trader")
    customer = world.change(world.customer, legal_name="M.Contoh Ma'ruf-Satu", phone="+6281234567890")
    bank_number = world.new_destination(customer, bank="bni").number
    names = ["con", "SATU contoh", "ma'ruf", "m. contoh", customer.email.upper(), customer.email[:9]]
    for typed in (*names, "0812-3456-7890", "+62 812 3456 7890", "6281234567890", world.account.login, bank_number):
        assert search(staff, f" {typed}\u200b ").path == f"/admin/customers/{customer.id}", typed


def test_a_deposit_is_found_by_anything_on_its_receipt(world, staff, provider):
    world.deposit(2_000_000)
    deposit = world.deposit(1_500_000)
    spoken = f"{deposit.reference[:5]}-{deposit.reference[5:]}".lower().replace("0", "o").replace("1", "l")
    ids = [spoken, deposit.code, f"#{deposit.ticket}", deposit.payment.payment_id, world.all(Operation)[-1].comment]
    for typed in (*ids, "1.500.000", "Rp 1.500.000,-", "1,5 jt", "1500rb", "1,500,000", "93,75", "$93.75"):
        assert search(staff, typed).path == f"/admin/movements/{deposit.reference}", typed


def test_several_hits_are_listed_and_odd_text_is_only_text(world, staff):
    references = [world.start_deposit(750_000).reference for _ in range(2)]
    listed = search(staff, "750.000").words
    assert all(reference in listed for reference in references)
    for typed in ("%", "__", "' OR 1=1 --", "zz:* & !(|", "\\", "9" * 60, "<script>", "１２３", "zz²", "-", "1e9"):  # noqa: RUF001
        assert "Nothing matches" in search(staff, typed).words, typed
    assert "too long" in search(staff, "a" * 400, expect=422).words


def test_a_deposits_timeline_has_its_whole_story(world, staff):
    deposit = world.deposit()
    response = staff.visit(f"/admin/movements/{deposit.reference}")
    steps = [step.text.replace("\u00a0", " ") for step in response.page.select(".timeline strong")]
    assert steps == [
        "Deposit: Waiting for payment",
        "Webhook from Xendit",
        "Xendit confirmed Rp 5,000,000",
        "Deposit: Paid",
        "Deposit: Credited",
    ]
    for expected in (world.deals()[0].comment, str(deposit.ticket), deposit.payment.payment_id, "Customer accounts"):
        assert expected in response.words
    assert response.page.select(f'a[href="/admin/deposits/{deposit.reference}/reverse"]')
    assert deposit.reference in staff.visit(f"/admin/customers/{world.customer.id}").words
    assert world.customer.email in staff.visit("/admin/customers").words
    staff.visit("/admin/movements/NOSUCHTHING", expect=404)
    staff.visit("/admin/customers/999", expect=404)


def test_asking_again_credits_a_payment_whose_webhook_was_lost(world, staff, provider):
    deposit = world.start_deposit()
    page = f"/admin/movements/{deposit.reference}"
    assert "has received no payment" in staff.submit(page, "Ask the provider again").words
    world.pay(deposit.reference, deliveries=0)
    assert "reported a change" in staff.submit(page, "Ask the provider again").words
    assert "confirms what is recorded" in staff.submit(page, "Ask the provider again").words
    world.run_jobs()
    assert (deposit.state, len(world.deals())) == (DepositState.CREDITED, 1)

    world.sandbox.switch(provider, on=False)
    assert "did not answer" in staff.submit(page, "Ask the provider again").words


def test_asking_again_about_a_fixed_va_finds_its_payments(world, staff):
    fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    (va,) = world.all(FixedVa)
    world.pay(va.reference, 800_000, deliveries=0)
    response = staff.submit(search(staff, va.code), "Ask the provider again")
    (deposit,) = world.all(Deposit)
    assert deposit.reference in response.words
    assert "confirms" in staff.submit(f"/admin/movements/{deposit.reference}", "Ask the provider again").words


def test_asking_again_about_a_payout_reads_it_and_sends_nothing(world, staff):
    world.deposit()
    world.sandbox.set_payouts(delay_seconds=3600)
    withdrawal = world.withdraw(100)
    staff.forge(f"/admin/ask-provider/{withdrawal.reference}")
    approval.approve(withdrawal.id, world.staff)
    world.run_jobs()
    page = search(staff, withdrawal.payout_id).path
    assert "has not changed" in staff.submit(page, "Ask the provider again").words
    world.sandbox.finish_payout(withdrawal.payout_id)
    assert "reported a change" in staff.submit(page, "Ask the provider again").words
    assert (withdrawal.state, len(world.sandbox.payouts())) == (WithdrawalState.PAID, 1)


def test_a_note_is_saved_once_shows_on_the_customer_and_support_cannot_write(world, staff, sign_in):
    page = f"/admin/movements/{world.start_deposit().reference}"
    staff.submit(page, "Add note", text=" ", expect=422)
    assert "x" * 2001 in staff.submit(page, "Add note", text="x" * 2001, expect=422).text
    for _ in range(2):
        staff.submit(page, "Add note", text="<b>Called</b> back")
    assert len(world.all(Note)) == 1

    support = sign_in(world.new_staff(StaffRole.SUPPORT))
    assert "<b>Called</b> back" in support.visit(f"/admin/customers/{world.customer.id}").words
    support.forge(page, text="Mine", expect=403)
    support.forge(page.replace("movements", "ask-provider"), expect=403)
    sign_in(world.customer).visit(page, expect=403)


def test_the_audit_trail_is_filtered_by_event_person_reference_and_day(world, staff):
    deposit = world.deposit()

    def events(query, expect=200):
        return [cell.text for cell in staff.visit(f"/admin/audit?{query}", expect).page.select("td strong")]

    assert events("event=deposits.credited") == ["Deposit: Credited"]
    assert events(f"actor={world.customer.email}") == ["Deposit: Waiting for payment"]
    assert len(events(f"about={deposit.reference.lower()}&first_day={today()}&last_day={today():%d/%m/%Y}")) == 3
    assert events(f"about={world.customer.email}&event=registered") == ["Registered"]
    assert events(f"last_day={today() - timedelta(days=1)}") == events(f"first_day={today() + timedelta(days=1)}") == []
    for bad in ("actor=nobody@example.com", "first_day=soon", "last_day=9999-12-31", "event=none"):
        assert events(bad, expect=422) == []


def test_every_event_state_flow_and_book_has_a_label(app):
    moves = [name.split(".") for name in labels.all_events() if "." in name]
    assert [move for move in moves if move[0] not in labels.TABLES or move[1] not in labels.STATES] == []
    assert (set(labels.EVENTS), set(labels.FLOWS), set(labels.BOOKS)) == (set(Event), set(Flow), set(Book))
    assert labels.event("new_things.half_done") == "New things: Half done"
