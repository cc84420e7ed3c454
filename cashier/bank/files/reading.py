"""Reading an uploaded statement, whichever layout it has."""

import io
from dataclasses import replace
from typing import IO

from flask_babel import gettext as _

from cashier.bank.files import swift, tables
from cashier.bank.files.contents import StatementFile
from cashier.core.errors import Refused
from cashier.gateways.bank.parties import party_in
from cashier.parsing.encodings import open_text
from cashier.parsing.sheets import Limits, read_rows

MOST_BYTES = 40_000_000
MOST_LINES = 150_000
LIMITS = Limits(max_rows=MOST_LINES, max_csv_bytes=MOST_BYTES, max_row_characters=4_000)
HEAD_BYTES = 4_000


def read(file: IO[bytes]) -> StatementFile:
    """Read a statement file. It is refused whole, with the cause, unless every row can be read and the sums agree."""
    if file.seekable():
        if file.seek(0, io.SEEK_END) > MOST_BYTES:
            raise Refused(_("The file is larger than %(limit)s MB. Split it.", limit=MOST_BYTES // 10**6), status=413)
        file.seek(0)
        if swift.is_mt940(file.read(HEAD_BYTES).replace(b"\0", b"")):
            return _read_mt940(file)
    return tables.read(read_rows(file, LIMITS, fit=tables.has_header))


def _read_mt940(file: IO[bytes]) -> StatementFile:
    file.seek(0)
    try:
        with open_text(file) as stream:
            text = stream.read().replace("\0", "")
    except UnicodeError:
        raise swift.unreadable() from None
    if text.count(":61:") > MOST_LINES:
        raise Refused(_("The file has more than %(limit)s rows. Split it.", limit=MOST_LINES), status=413)
    return swift.read(text)


def with_parties(contents: StatementFile, bank: str) -> StatementFile:
    """Read the names in an MT940 file, now that its account has shown which bank wrote it."""
    if contents.bank:
        return contents
    lines = []
    for line in contents.statement.lines:
        party, limit = party_in(bank, line.description, is_credit=line.amount > 0)
        lines.append(line._replace(party=party, party_limit=limit))
    return replace(contents, bank=bank, statement=replace(contents.statement, lines=lines))
