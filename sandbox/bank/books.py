"""An account's lines, and how each bank describes them."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from sandbox.records import WIB, BankLine, BankName, Records
from sandbox.settings import BANK_ACCOUNTS, BANK_HOLDER, BANK_OPENING_BALANCE


@dataclass(frozen=True)
class Period:
    """An account's lines on some days, oldest first."""

    bank: BankName
    first_day: date
    last_day: date
    opening: Decimal
    lines: list[BankLine]

    @property
    def number(self) -> str:
        return BANK_ACCOUNTS[self.bank]

    @property
    def credits(self) -> list[Decimal]:
        return [line.amount for line in self.lines if line.amount > 0]

    @property
    def debits(self) -> list[Decimal]:
        return [-line.amount for line in self.lines if line.amount < 0]

    @property
    def closing(self) -> Decimal:
        return self.opening + sum(self.credits) - sum(self.debits)

    def with_balances(self) -> list[tuple[BankLine, Decimal]]:
        balance = self.opening
        return [(line, balance := balance + line.amount) for line in self.lines]


def day_of(line: BankLine) -> date:
    return line.at.astimezone(WIB).date()


def period(records: Records, bank: BankName, first_day: date, last_day: date, *, with_pending: bool = False) -> Period:
    lines = [line for line in records.bank_lines if line.bank == bank and (with_pending or not line.pending)]
    lines.sort(key=lambda line: (line.pending, line.at, line.id))
    opening = BANK_OPENING_BALANCE + sum(line.amount for line in lines if day_of(line) < first_day)
    return Period(bank, first_day, last_day, opening, [line for line in lines if first_day <= day_of(line) <= last_day])


def description(line: BankLine) -> str:
    """Return the bank's text around the other party's name. Mandiri's layouts add the note themselves."""
    if line.rail == "bank":
        return line.note
    name, note, is_credit = line.name.upper(), line.note, line.amount > 0
    side, dr, dari = ("CR", "DR", "DARI") if is_credit else ("DB", "KE", "KE")
    sender, receiver = (name, BANK_HOLDER) if is_credit else (BANK_HOLDER, name)
    stamp = f"{day_of(line):%d%m}/FTSCY/WS95031 {abs(line.amount):.2f}"
    wordings = {
        "bca": {
            "in_house": f"TRSF E-BANKING {side} {stamp}  {note[:36]}  {name[:18]}",
            "bi_fast": f"BI-FAST {side} TRANSFER {dr} 008 {name}",
            "switching": f"SWITCHING {side} TRANSFER {dr} 002 {name} ATM",
            "cash": "SETORAN TUNAI",
        },
        "mandiri": {
            "in_house": f"MCM InhouseTrf  {dari} {name}",
            "bi_fast": f"{line.id:020} CENAIDJA/{name}",
            "switching": "PRMA CR Transf",
            "cash": "Setor Tunai",
        },
        "bri": {
            "in_house": f"NBMB {sender} TO {receiver} ESB:NBMB:0001500F:{line.id:012}",
            "bi_fast": f"BFST{BANK_ACCOUNTS['bri']}{name[:12]}:CENAIDJA",
            "switching": f"ATMSTRPRM 08888 {line.id:09}",
            "cash": "SETOR TUNAI",
        },
        "bni": {
            "in_house": f"TRANSFER {dari} | PEMINDAHAN {dari} 000000005 Sdr {name} | {note}",
            "bi_fast": f"KREDIT LAIN-LAIN | 014 {name[:15]:15} {note}",
            "switching": f"TRF/PAY/TOP-UP ECHANNEL | 0000000000000000 | {line.id:08}",
            "cash": f"SETOR TUNAI | {name} | {note}",
        },
    }
    return wordings[line.bank][line.rail]
