"""The broker's terms. The scene stores them in Kasir, and the judge calculates with them."""

from decimal import Decimal

FIRST_USD_IDR = Decimal(16_500)
FIXED_RATE = Decimal(10_000)
STATED_RATE = Decimal("16777.77")  # at which two people place a payment
DEPOSIT_SPREAD_PERCENT = Decimal("0.5")
WITHDRAWAL_SPREAD_PERCENT = Decimal("0.4")
WITHDRAWAL_FEE = Decimal("1.50")
WITHDRAWAL_FEE_PERCENT = Decimal("0.3")
TRANSFER_FEE_PERCENT = Decimal("0.5")
SECOND_APPROVAL_ABOVE = {"USD": Decimal(120), "IDR": Decimal(2_000_000)}
PROVIDER_OPENING_IDR = 20_000_000_000
PLACES = {"IDR": 0, "USD": 2, "USDT": 6}


def round_down(amount: Decimal, currency: str) -> Decimal:
    return Decimal(int(amount.scaleb(PLACES[currency]))).scaleb(-PLACES[currency])


def withdrawal_fee(amount: Decimal, currency: str) -> Decimal:
    return WITHDRAWAL_FEE + round_down(amount * WITHDRAWAL_FEE_PERCENT / 100, currency)


def transfer_fee(amount: Decimal, currency: str) -> Decimal:
    return round_down(amount * TRANSFER_FEE_PERCENT / 100, currency)
