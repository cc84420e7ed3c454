"""The sample customers: joining, being verified and adding a bank account."""

import io
import os
from datetime import date
from decimal import Decimal
from functools import cache

from PIL import Image, ImageDraw
from sqlalchemy import select

from cashier.accounts.provisioning import ensure_accounts
from cashier.customers import consent
from cashier.users import verification as verifications
from cashier.users.invitations import create_customer
from cashier.users.verification import Identity, Photo
from cashier.withdrawals.destinations import review, saving
from models.accounts import AccountType
from models.base import db
from models.destinations import Destination
from models.users import Level
from models.verifications import Verification
from sandbox.demo.seed import broker
from sandbox.demo.seed.scene import TRADER, Scene, run_jobs

NUMERALS = "Satu,Dua,Tiga,Empat,Lima,Enam,Tujuh,Delapan,Sembilan,Sepuluh,Sebelas,Dua Belas"
NAMES = ["Demo Trader", *(f"Contoh {numeral}" for numeral in NUMERALS.split(","))]
KASIR_KEPT, FIXED_RATE = 3, 4
OWN_LOGINS = range(200_001, 200_002)
BANK_NUMBER_DIGITS = {"bca": 10, "bni": 10, "bri": 15, "mandiri": 13}


@cache
def placeholder_image(caption: str) -> bytes:
    image = Image.new("RGB", (640, 400), "gainsboro")
    text = f"CONTOH / SAMPLE\n{caption}"
    ImageDraw.Draw(image).text((320, 200), text, fill="dimgray", anchor="mm", align="center", font_size=48)
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG")
    return jpeg.getvalue()


def register(scene: Scene, number: int) -> Verification:
    """Register a customer and submit their documents, which then wait for staff."""
    email = os.environ["DEMO_CUSTOMER_EMAIL"] if number == TRADER else f"contoh{number}@example.com"
    customer = scene.customers[number] = create_customer(email, os.environ["DEMO_PASSWORD"])
    consent.accept(customer, consent.as_text(consent.in_force()))
    owned = {"customer_id": customer.id, "active": True}
    if number == KASIR_KEPT:  # Kasir cannot reach an MT4 server, so it keeps the balance itself
        broker.add_accounts(broker.MT4_SERVER, OWN_LOGINS, type=AccountType.LIVE, mt_version=4, **owned)
    if number == FIXED_RATE:
        broker.add_logins(scene, AccountType.LIVE, OWN_LOGINS.stop, 1, fixed_rate=Decimal(10_000), **owned)
    ensure_accounts(customer)
    verifications.keep_photos(customer, {photo: placeholder_image(photo.upper()) for photo in Photo})
    # No province has the code 00, and no mobile network the prefix 800.
    identity = Identity(NAMES[number], f"000000010190{number + 1:04}", date(1990, 1, 1), f"+62800000{number:04}")
    return verifications.submit(customer, identity)


def join(scene: Scene, number: int) -> None:
    verification = register(scene, number)
    level_id = db.session.scalars(select(Level.id).where(~Level.is_starting)).one()
    verifications.approve(verification.id, level_id, scene.administrator)
    bank = list(BANK_NUMBER_DIGITS)[number % len(BANK_NUMBER_DIGITS)]
    review.approve(add_bank(scene, number, bank).id, scene.finance)


def add_bank(scene: Scene, number: int, bank: str) -> Destination:
    """Add a bank account and run its name check. It then waits for staff."""
    account_number = f"{1000 + number}".zfill(BANK_NUMBER_DIGITS[bank])
    scene.sandbox.set_holder_names({account_number: NAMES[number].upper()})
    destination = saving.add(scene.customers[number], bank, account_number)
    run_jobs("destinations")
    return destination
