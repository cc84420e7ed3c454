"""The statement files that each bank offers for download."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from decimal import Decimal

from aiohttp import web

from sandbox.bank.books import Period, day_of, description, period
from sandbox.records import WIB, BankLine, BankName, now
from sandbox.settings import BANK_HOLDER
from sandbox.world import WORLD

USUAL_DAYS = 31


def _quoted(*cells: object) -> str:
    return ",".join('"' + str(cell).replace('"', '""') + '"' for cell in cells)


def _side(line: BankLine) -> str:
    return "CR" if line.amount > 0 else "DB"


def _debit_and_credit(line: BankLine, style: str, zero: str = ".00") -> tuple[str, str]:
    amount = format(abs(line.amount), style)
    return (zero, amount) if line.amount > 0 else (amount, zero)


def _note(line: BankLine) -> str:
    return "" if line.rail == "bank" else line.note


def _bca_date(line: BankLine) -> str:
    return "PEND" if line.pending else f"{day_of(line):%d/%m/%Y}"


def bca_business(shown: Period) -> Iterator[str]:
    yield _quoted("Informasi Rekening - Mutasi Rekening", " ", " ", " ", " ") + ","
    yield ""
    yield _quoted(f"No. rekening : {shown.number}")
    yield _quoted(f"Nama : {BANK_HOLDER}")
    yield _quoted(f"Periode : {shown.first_day:%d/%m/%Y} - {shown.last_day:%d/%m/%Y}")
    yield _quoted("Kode Mata Uang : Rp")
    yield _quoted("Tanggal Transaksi", "Keterangan", "Cabang", "Jumlah", "Saldo")
    for line, balance in shown.with_balances():
        amount = f"{abs(line.amount):,.2f} {_side(line)}"
        yield _quoted(_bca_date(line), f"{description(line)} ", "0000", amount, f"{balance:,.2f}")
    yield _quoted(f"Saldo Awal : {shown.opening:,.2f}")
    yield _quoted(f"Mutasi Debet : {sum(shown.debits):,.2f}", len(shown.debits))
    yield _quoted(f"Mutasi Kredit : {sum(shown.credits):,.2f}", len(shown.credits))
    yield _quoted(f"Saldo Akhir : {shown.closing:,.2f}")


def bca_personal(shown: Period) -> Iterator[str]:
    yield from (f"Account No.,=,'{shown.number}", f"Name,=,{BANK_HOLDER}", "Currency,=,IDR", "")
    yield "Date,Description,Branch,Amount,,Balance"
    for line, balance in shown.with_balances():
        amount = f"{abs(line.amount):.2f}"
        touching = description(line).replace(f"{amount}    ", amount).replace(f"{amount}  ", amount)
        yield f"'{_bca_date(line)},{touching},'0000,{amount},{_side(line)},{balance:.2f}"
    yield f"Starting Balance,=,{shown.opening:.2f}"
    for label, amounts in (("Credit", shown.credits), ("Debet", shown.debits)):
        yield f"{label},=,{sum(amounts):.2f}" if amounts else f"{label},=,"
    yield f"Ending Balance,=,{shown.closing:.2f}"


def mandiri_mcm(shown: Period) -> Iterator[str]:
    yield "Account No,Date,Val. Date,Transaction Code,Description,Description,Reference No.,Debit,Credit"
    for line in shown.lines:
        day, amounts = f"{day_of(line):%d/%m/%y}", _quoted(*_debit_and_credit(line, ",.2f"))
        yield f"{shown.number},{day},{day},7820,{_quoted(description(line), _note(line))},,{amounts}"


def mandiri_kopra(shown: Period) -> Iterator[str]:
    yield "AccountNo;Ccy;PostDate;Remarks;AdditionalDesc;Credit Amount;Debit Amount;Close Balance"
    for line, balance in shown.with_balances():
        debit, credit = _debit_and_credit(line, ".2f", zero="0.00")
        at, remarks = f"{line.at.astimezone(WIB):%d %B %Y %H:%M:%S}", f"{_note(line)} {description(line)}".strip()
        closing = f"{balance:.2f}".removesuffix(".00")
        yield ";".join((shown.number, "IDR", at, remarks, _note(line), credit, debit, closing))


def bri(shown: Period) -> Iterator[str]:
    times, balances = "TGL_TRAN TGL_EFEKTIF JAM_TRAN", "SALDO_AWAL_MUTASI MUTASI_DEBET MUTASI_KREDIT SALDO_AKHIR_MUTASI"
    others = ("TRUSER", "KODE_TRAN", "KODE_TRAN_TELLER", "TRREMK", "TLBDS1", "TLBDS2", "REMARK_CUSTOM")
    yield _quoted(*f"ID NOREK {times} SEQ DESK_TRAN {balances} GLSIGN".split(), *others)
    for number, (line, balance) in enumerate(shown.with_balances(), start=1):
        at = line.at.astimezone(WIB)
        when = (f"{at:%Y-%m-%d %H:%M:%S}", f"{at:%Y-%m-%d %H:%M:%S}", int(f"{at:%H%M%S}"))
        amounts = (f"{balance - line.amount:.2f}", *_debit_and_credit(line, ".2f"), f"{balance:.2f}")
        cells = (number, shown.number, *when, 4_000_000 + line.id, description(line), *amounts, _side(line).title())
        yield _quoted(*cells, *[""] * len(others))


def bni(shown: Period) -> Iterator[str]:
    yield "Post Date,Value Date,Branch,Journal No.,Description,Debit,Credit,"
    for line in shown.lines:
        at = f"{line.at.astimezone(WIB):%d/%m/%y %H.%M.%S}"
        yield f"{at},{at},0996,{line.id:06},{_quoted(description(line), *_debit_and_credit(line, ',.2f'))},"


def _swift(amount: Decimal, currency: str = "") -> tuple[str, str]:
    return "D" if amount < 0 else "C", currency + f"{abs(amount):.2f}".replace(".", ",")


def mt940(shown: Period) -> Iterator[str]:
    yield from ("{1:F01BMRIIDJAXXXX0000000000}{2:I940XXXXXXXXXXXXN}{4:", ":20:CONTOH0001", f":25:{shown.number}")
    yield f":28C:{shown.last_day:%j}"
    yield ":60F:" + f"{shown.first_day - timedelta(days=1):%y%m%d}".join(_swift(shown.opening, "IDR"))
    for line in shown.lines:
        yield f":61:{day_of(line):%y%m%d}{''.join(_swift(line.amount))}NTRF"
        text = f"{' '.join(description(line).split())} {_note(line)}".strip()
        yield ":86:" + "\r\n".join(text[start : start + 65] for start in range(0, min(len(text), 6 * 65), 65))
    yield ":62F:" + f"{shown.last_day:%y%m%d}".join(_swift(shown.closing, "IDR"))
    yield "-}"


FILES: dict[str, tuple[BankName, Callable[[Period], Iterator[str]]]] = {
    "bca-business.csv": ("bca", bca_business),
    "bca-personal.csv": ("bca", bca_personal),
    "mandiri-mcm.csv": ("mandiri", mandiri_mcm),
    "mandiri-kopra.csv": ("mandiri", mandiri_kopra),
    "mandiri-mt940.txt": ("mandiri", mt940),
    "bri.csv": ("bri", bri),
    "bni.csv": ("bni", bni),
}


def contents(name: str, shown: Period) -> bytes:
    return "".join(f"{row}\r\n" for row in FILES[name][1](shown)).encode()


async def download(request: web.Request) -> web.Response:
    """Serve a statement file. `from` and `to` are ISO dates; without them it covers the last 31 days."""
    name, today = request.match_info["name"], now().astimezone(WIB).date()
    if name not in FILES:
        raise web.HTTPNotFound
    try:
        last_day = date.fromisoformat(request.query.get("to") or str(today))
        first_day = date.fromisoformat(request.query.get("from") or str(last_day - timedelta(days=USUAL_DAYS - 1)))
    except (ValueError, OverflowError):
        raise web.HTTPBadRequest(text="from and to must look like 2027-01-31") from None
    bank = FILES[name][0]
    shown = period(request.app[WORLD].records, bank, first_day, last_day, with_pending=bank == "bca")
    disposition = {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(body=contents(name, shown), content_type="text/plain", headers=disposition)
