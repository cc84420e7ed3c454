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
    is_regional: bool = False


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
        Bank("allo", "Allo Bank", "567", other_names=("Allo Indonesia", "AlloBank", "Harda Internasional")),
        Bank("blu", "blu (BCA Digital)", "501", other_names=("BCA Digital", "Digital BCA", "blu BCA", "blu by BCA")),
        Bank("btpn", "Jenius (SMBC)", "213", other_names=("Jenius", "SMBC", "SMBC Indonesia")),
        Bank("bukopin", "KB Bukopin", "441", other_names=("KB", "KB Indonesia")),
        Bank("dbs", "DBS", "046", other_names=("DBS Indonesia", "digibank")),
        Bank("jago", "Jago", "542", other_names=("Artos",)),
        Bank("maybank", "Maybank", "016", other_names=("Maybank Indonesia", "BII")),
        Bank("mega", "Mega", "426"),
        Bank("muamalat", "Muamalat", "147", other_names=("Muamalat Indonesia",)),
        Bank("neo", "Neo Commerce", "490", other_names=("BNC", "neobank", "Yudha Bhakti")),
        Bank("ocbc", "OCBC", "028", other_names=("OCBC NISP", "NISP", "OCBC Indonesia")),
        Bank("panin", "Panin", "019", other_names=("Pan Indonesia", "PaninBank")),
        Bank("seabank", "SeaBank", "535", other_names=("Sea", "SeaBank Indonesia", "Kesejahteraan Ekonomi")),
        Bank("sinarmas", "Sinarmas", "153"),
        Bank("uob", "UOB", "023", other_names=("UOB Indonesia", "TMRW")),
        Bank("bjb", "BJB", "110", other_names=("Jabar", "Jabar Banten", "Jawa Barat dan Banten"), is_regional=True),
        Bank("bali", "BPD Bali", "129", is_regional=True),
        Bank("dki", "DKI", "111", other_names=("Jakarta", "DKI Jakarta"), is_regional=True),
        Bank("jateng", "Jateng", "113", other_names=("Jawa Tengah",), is_regional=True),
        Bank("jatim", "Jatim", "114", other_names=("Jawa Timur",), is_regional=True),
        Bank("nagari", "Nagari", "118", other_names=("Sumbar", "Sumatera Barat"), is_regional=True),
        Bank("sulselbar", "Sulselbar", "126", is_regional=True),
        Bank("sumsel_babel", "Sumsel Babel", "120", other_names=("Sumsel",), is_regional=True),
        Bank("sumut", "Sumut", "117", other_names=("Sumatera Utara",), is_regional=True),
        Bank("gopay", "GoPay", is_wallet=True),
        Bank("ovo", "OVO", is_wallet=True),
        Bank("dana", "DANA", is_wallet=True),
        Bank("shopeepay", "ShopeePay", is_wallet=True),
        Bank("linkaja", "LinkAja", is_wallet=True),
    )
}
MOST_USED = ("bca", "bri", "mandiri", "bni", "bsi")
BANKS_BY_NAME = {
    loose_key(name).lstrip("0"): bank
    for bank in BANKS.values()
    for name in (bank.key, bank.label, bank.code, *bank.other_names)
    if name
}


def read_bank(text: str) -> Bank:
    """Find a bank by its short name, its full name or its code: `bca`, `PT Bank Central Asia Tbk`, `014`."""
    text = tidy(text)
    name = re.sub(r"\b(pt|bank|tbk|persero|bpd|pembangunan daerah)\b", "", text.lower())
    # "Bank Central Asia (BCA)" names it twice. Every part has to agree, because "BCA (Syariah)" is another bank.
    keys = [key.lstrip("0") for part in re.split(r"[()]| - ", name) if (key := loose_key(part))]
    named = {BANKS_BY_NAME.get(key) for key in keys}
    if len(named) == 1 and (bank := named.pop()):
        return bank
    raise Refused(gettext("This is not a supported bank."))


def read_account_number(bank: Bank | str, text: str) -> str:
    """Parse an account number, keeping its leading zeros. An e-wallet's number is a mobile number that starts 08."""
    bank = read_bank(bank) if isinstance(bank, str) else bank
    if bank.is_wallet:
        phone = read_phone(text)
        if not phone.startswith("+628"):
            raise Refused(gettext("Enter the Indonesian mobile number registered with %(wallet)s.", wallet=bank.label))
        return "0" + phone.removeprefix("+62")
    # As at an ATM, the bank's code may come first. It must be set apart, or this may be another bank's longer number.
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
