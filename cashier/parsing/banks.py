"""The banks and e-wallets that can be paid, and their account numbers."""

import re
from dataclasses import dataclass

from flask_babel import gettext

from cashier.core.errors import Refused
from cashier.parsing.identity import read_phone
from cashier.parsing.text import loose_key, read_digits, tidy

FEWEST_DIGITS, MOST_DIGITS = 6, 20


@dataclass(frozen=True)
class Bank:
    key: str
    label: str
    code: str | None = None  # the interbank code, which e-wallets lack
    digits: int | None = None  # set only where every account number has the same length
    other_names: tuple[str, ...] = ()
    is_wallet: bool = False


BANKS = {
    bank.key: bank
    for bank in (
        Bank("bca", "BCA", "014", digits=10, other_names=("Central Asia",)),
        Bank("mandiri", "Mandiri", "008", digits=13),
        Bank("bri", "BRI", "002", digits=15, other_names=("Rakyat Indonesia",)),
        Bank("bni", "BNI", "009", other_names=("Negara Indonesia", "BNI 46")),
        Bank("bsi", "BSI", "451", other_names=("Syariah Indonesia",)),
        Bank("cimb", "CIMB Niaga", "022", other_names=("Niaga",)),
        Bank("permata", "Permata", "013", other_names=("PermataBank",)),
        Bank("danamon", "Danamon", "011", other_names=("Danamon Indonesia",)),
        Bank("btn", "BTN", "200", other_names=("Tabungan Negara",)),
        Bank("gopay", "GoPay", is_wallet=True),
        Bank("ovo", "OVO", is_wallet=True),
        Bank("dana", "DANA", is_wallet=True),
        Bank("shopeepay", "ShopeePay", is_wallet=True),
        Bank("linkaja", "LinkAja", is_wallet=True),
    )
}
BANKS_BY_NAME = {
    loose_key(name).lstrip("0"): bank
    for bank in BANKS.values()
    for name in (bank.key, bank.label, bank.code, *bank.other_names)
    if name
}


def read_bank(text: str) -> Bank:
    """The bank from its short name, its full name or its code: `bca`, `PT Bank Central Asia Tbk`, `014`."""
    text = tidy(text)
    name = re.sub(r"\b(pt|bank|tbk|persero)\b", "", text.lower())
    # "Bank Central Asia (BCA)" names it twice. Every part has to agree, because "BCA (Syariah)" is another bank.
    keys = [key.lstrip("0") for part in re.split(r"[()]| - ", name) if (key := loose_key(part))]
    named = {BANKS_BY_NAME.get(key) for key in keys}
    if len(named) == 1 and (bank := named.pop()):
        return bank
    choices = ", ".join(bank.label for bank in BANKS.values())
    raise Refused(gettext("“%(name)s” is not a supported bank. Use one of: %(choices)s.", name=text, choices=choices))


def read_account_number(bank: Bank | str, text: str) -> str:
    """Digits, with their leading zeros. An e-wallet's number is its owner's mobile number, starting 08."""
    bank = read_bank(bank) if isinstance(bank, str) else bank
    if bank.is_wallet:
        phone = read_phone(text)
        if not phone.startswith("+628"):
            raise Refused(gettext("Enter the Indonesian mobile number registered with %(wallet)s.", wallet=bank.label))
        return "0" + phone.removeprefix("+62")
    # As at an ATM, the bank's code may come first. Unless it is set apart, this may be another bank's longer number.
    if bank.digits and (coded := re.fullmatch(rf"{bank.code}[ -]+([0-9]{{{bank.digits}}})", tidy(text))):
        return coded[1]
    number = read_digits(text)
    if bank.digits and len(number) != bank.digits:
        raise Refused(
            gettext(
                "A %(bank)s account number has %(digits)s digits, and this has %(count)s. "
                "Keep any leading zeros, and leave out the bank code.",
                bank=bank.label,
                digits=bank.digits,
                count=len(number),
            )
        )
    if not FEWEST_DIGITS <= len(number) <= MOST_DIGITS:
        raise Refused(
            gettext("An account number has %(fewest)s to %(most)s digits.", fewest=FEWEST_DIGITS, most=MOST_DIGITS)
        )
    return number
