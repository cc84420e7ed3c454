"""What a payer is shown: QRIS text and virtual account numbers. None of it can really be paid."""

import binascii
import secrets

from sandbox.store import Store

# The company prefix, and the digits that follow it.
VA_SHAPES = {"bca": ("99001", 10), "bni": ("98899001", 8), "bri": ("99002", 13), "mandiri": ("99", 10)}
OTHER_VA_SHAPE = ("899003", 10)


def qris_text(reference: str, amount_idr: int | None) -> str:
    text = _fields(
        ("00", "01"),
        ("01", "12" if amount_idr else "11"),
        ("26", _fields(("00", "COM.EXAMPLE.WWW"), ("01", "936000000000000001"), ("02", "M0000001"), ("03", "UBE"))),
        ("51", _fields(("00", "ID.CO.QRIS.WWW"), ("02", "ID1000000000001"), ("03", "UBE"))),
        ("52", "6211"),
        ("53", "360"),
        ("54", str(amount_idr or "")),
        ("58", "ID"),
        ("59", "CONTOH BERJANGKA"),
        ("60", "JAKARTA"),
        ("61", "10110"),
        ("62", _fields(("05", reference[:25]), ("07", "A01"))),
    )
    text += "6304"
    return f"{text}{binascii.crc_hqx(text.encode(), 0xFFFF):04X}"


def va_number(store: Store, bank: str, wanted_suffix: str | None = None) -> str:
    """Return a free VA number. A wanted suffix is padded or trimmed, and silently replaced if an open order has it."""
    prefix, digits = VA_SHAPES.get(bank, OTHER_VA_SHAPE)
    suffix = wanted_suffix
    while True:
        number = prefix + (suffix or str(secrets.randbelow(10**digits))).zfill(digits)[-digits:]
        holder = store.orders_by_code.get(number)
        if holder is None or (suffix and holder.status != "open"):
            return number
        suffix = None


def _fields(*fields: tuple[str, str]) -> str:
    return "".join(f"{tag}{len(value):02}{value}" for tag, value in fields if value)
