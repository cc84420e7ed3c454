"""The columns of a client file. No message quotes a cell, which could be a NIK or a password in the wrong column."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.account_admin import pool_import
from cashier.controls import policy
from cashier.core.errors import Refused
from cashier.gateways.fields import MAX_ID_LENGTH
from cashier.parsing import identity
from cashier.parsing.amounts import read_rate
from cashier.parsing.banks import Bank, read_bank
from cashier.parsing.records import Column
from cashier.parsing.text import (
    loose_key,
    read_digits,
    require_no_zero_decimals,
    require_unrounded,
    rounded_message,
    tidy,
    unmarked,
)
from cashier.providers import routing
from models.base import db
from models.policy import Denomination, WalletType, currency_of

T = TypeVar("T")

FIXED, FLOATING = "fixed", "floating"
RATE_MODES = {"fixed": FIXED, "fix": FIXED, "tetap": FIXED} | dict.fromkeys(
    ("floating", "float", "mengambang"), FLOATING
)
SHORTEST_VA, LONGEST_VA = 5, 30
UNKNOWN_BANK = Bank("", "")  # the bank account is skipped, with a remark
HOLDER_HEADINGS = (
    *("account holder", "account holder name", "holder name", "bank account name", "bank account holder"),
    *("beneficiary name", "atas nama", "a/n", "nama rekening", "nama rek", "pemilik rekening"),
    *("nama pemilik rekening", "nama pemilik rek", "nama di rekening", "rekening atas nama", "nama pemegang rekening"),
)
MAY_BE_HOLDER = (
    r"holder|benefici|owner|pemilik|pemegang|penerima|atas nama|\ba[./]n\b|nam[ae].*(rek|tabungan)|acc.*name"
)


def _read_nik(text: str) -> str:
    nik = identity.read_nik(text)
    if nik.endswith("0000"):  # the serial number starts at 0001
        raise Refused(rounded_message())
    return nik


def _not_among(choices: str) -> Refused:
    return Refused(_("Use one of: %(choices)s.", choices=choices))


def _read_any_bank(text: str) -> Bank:
    try:
        return read_bank(text)
    except Refused:
        return UNKNOWN_BANK


def _read_va_number(text: str) -> str:
    if not SHORTEST_VA <= len(number := read_digits(text)) <= LONGEST_VA:
        raise Refused(_("An account number has %(fewest)s to %(most)s digits.", fewest=SHORTEST_VA, most=LONGEST_VA))
    return number


def _read_providers_id(text: str) -> str:
    name = require_unrounded(unmarked(text))
    require_no_zero_decimals(name)
    if len(name) > MAX_ID_LENGTH:
        raise Refused(_("This is too long. Use at most %(limit)s characters.", limit=MAX_ID_LENGTH))
    return name


def _one_of(named: Mapping[str, T], shown: str = "") -> Callable[[str], T]:
    by_key = {loose_key(name): value for name, value in named.items()}

    def read(text: str) -> T:
        if (value := named.get(text) or by_key.get(loose_key(text))) is None:
            raise _not_among(shown or ", ".join(named))
        return value

    return read


def _optional(name: str, read: Callable[[str], object], *other_headings: str, **options: Any) -> Column:
    return Column(name, read, other_headings, required=False, repeats=True, **options)


def columns() -> list[Column]:
    """Return the columns. The allowed levels and currencies are read from the database."""
    levels = {level.name: level.name for level in policy.levels()}
    fiat = db.session.scalars(select(Denomination.code).where(Denomination.code.startswith(WalletType.FIAT)))
    currencies = {currency_of(code): code for code in sorted(fiat)}
    # In a file that also has banks, "account number" could mean a login or a bank account.
    login_headings = [heading for heading in pool_import.LOGIN.other_headings if heading != "account number"]
    return [
        Column("Email", identity.read_email, ("email address", "alamat email", "surel"), repeats=True),
        _optional(
            "Name",
            identity.read_legal_name,
            "legal name",
            "full name",
            "client name",
            "nama",
            "nama lengkap",
            "nama nasabah",
            "nama sesuai ktp",
            needs_heading=True,
            is_never="ibu|mother|rek|bank|waris",
        ),
        _optional("Level", _one_of(levels), "verification level", "kyc level", "tingkat", needs_heading=True),
        _optional(
            "NIK",
            _read_nik,
            "ktp",
            "no ktp",
            "nomor ktp",
            "ktp number",
            "id number",
            "no nik",
            "nik ktp",
            "no identitas",
            may_be=r"\bnik\b",
        ),
        _optional(
            "Birth date",
            identity.read_birth_date,
            "date of birth",
            "dob",
            "tanggal lahir",
            "tgl lahir",
            "birthday",
            may_be=r"(tanggal|tgl).*lahir|birth.*date|date.*birth|\bttl\b",
        ),
        _optional("Phone", identity.read_phone, "phone number", "mobile", "telepon", "no hp", "nomor hp", "hp"),
        _optional("CRM id", identity.read_crm_code, "id crm", "crm number", "nomor crm", "crm external id"),
        _optional("Partner code", identity.read_crm_code, "ib code", "kode mitra", "kode ib", "kode partner"),
        replace(
            pool_import.LOGIN, required=False, other_headings=[*login_headings, "mt login", "mt4 login", "mt5 login"]
        ),
        *(replace(column, required=False) for column in (pool_import.SERVER, pool_import.TYPE, pool_import.PASSWORD)),
        pool_import.MT,
        pool_import.LEVERAGE,
        _optional(
            "Currency", _one_of(currencies), "mata uang", "account currency", "ccy", may_be="currency|mata uang|valuta"
        ),
        _optional(
            "Rate mode",
            _one_of(RATE_MODES, f"{FLOATING}, {FIXED}"),
            "mode kurs",
            "jenis kurs",
            "rate type",
            "tipe kurs",
            "tipe rate",
            "jenis rate",
            may_be="floating|mengambang",
        ),
        _optional(
            "Fixed rate",
            read_rate,
            "rate",
            "kurs",
            "kurs tetap",
            "fix rate",
            "rate fix",
            "rate fixed",
            "kurs fix",
            "kurs fixed",
            "rate tetap",
            may_be=r"\b(rate|kurs|fix|fixed)\b",
        ),
        _optional("Bank", _read_any_bank, "bank name", "nama bank"),
        _optional(
            "Bank account",
            tidy,
            "bank account number",
            "rekening",
            "no rekening",
            "nomor rekening",
            "no rek",
            "nomor rek",
            "bank account no",
            may_be=r"(no|nomor).*\brek",
        ),
        _optional("Bank holder", tidy, *HOLDER_HEADINGS, may_be=MAY_BE_HOLDER),
        _optional("VA provider", _one_of({name: name for name in routing.gateways()}), "provider", "penyedia"),
        _optional("VA bank", read_bank, "bank va"),
        _optional("VA number", _read_va_number, "va", "virtual account", "nomor va", "no va"),
        _optional("VA reference", _read_providers_id, "reference id", "external id", "referensi va"),
        _optional("VA order id", _read_providers_id, "va id", "payment request id"),
        _optional("VA biller code", read_digits, "biller code"),
    ]
