"""A customer's statement as a PDF."""

import io
from collections.abc import Sequence
from itertools import islice
from typing import Any
from xml.sax.saxutils import escape

from flask_babel import gettext as _
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.platypus import Flowable, LongTable, Paragraph, SimpleDocTemplate

from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.periods import Period
from cashier.core.times import WIB, now
from cashier.exports import statement
from models.users import User

MOST_LINES = 2000  # the file is built in memory
MARGIN = 15 * mm
COLUMN_WIDTHS = [width * mm for width in (27, 60, 25, 32, 32)]
BODY = ParagraphStyle("body", fontName="Helvetica", fontSize=9, leading=13)
CELL = ParagraphStyle("cell", BODY, fontSize=8, leading=10)
NOTE = ParagraphStyle("note", CELL, textColor=colors.dimgrey, spaceBefore=4)
TITLE = ParagraphStyle("title", BODY, fontName="Helvetica-Bold", fontSize=16, leading=22, spaceAfter=4)
HEADING = ParagraphStyle("heading", TITLE, fontSize=11, leading=14, spaceBefore=16, keepWithNext=True)
TABLE: list[Any] = [
    ("FONT", (0, 0), (-1, -1), "Helvetica", 8, 10),
    ("FONT", (0, 0), (-1, 0), "Helvetica-Bold", 8, 10),
    ("FONT", (0, -1), (-1, -1), "Helvetica-Bold", 8, 10),
    ("BACKGROUND", (0, 0), (-1, 0), colors.whitesmoke),
    ("LINEBELOW", (0, 0), (-1, -1), 0.25, colors.lightgrey),
    ("ALIGN", (3, 0), (-1, -1), "RIGHT"),
    ("VALIGN", (0, 0), (-1, -1), "TOP"),
]


def write(customer: User, period: Period, broker: str) -> bytes:
    title = f"{broker}: {_('Statement')}"
    days = f"{period.first_day:%d-%m-%Y} – {period.last_day:%d-%m-%Y}"
    story: list[Flowable] = [_text(title, TITLE)]
    story += [_text(line, BODY) for line in (customer.legal_name, customer.email, days) if line]
    summaries, room = statement.summaries(customer.id, period), MOST_LINES
    for summary in summaries:
        lines = list(islice(statement.lines(summary, period), room + 1))
        if (room := room - len(lines)) < 0:
            message = _("A PDF holds up to %(limit)s lines. Choose fewer days, or Excel.", limit=MOST_LINES)
            raise Refused(message, "format")
        story += [_text(summary.name, HEADING), _table(lines, summary.currency)]
        if summary.note:
            story.append(_text(summary.note, NOTE))
    if not summaries:
        story.append(_text(_("No money had moved by the end of this period"), HEADING))
    file = io.BytesIO()
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), MARGIN)
    document = SimpleDocTemplate(file, pagesize=A4, title=title, author=broker, **margins)  # type: ignore[arg-type]
    document.build(story, onFirstPage=_footer, onLaterPages=_footer)
    return file.getvalue()


def _text(text: str, style: ParagraphStyle) -> Paragraph:
    return Paragraph(escape(str(text)), style)  # a Paragraph would treat the text as markup


def _table(lines: Sequence[statement.Line], currency: str) -> LongTable:
    rows: list[list[Any]] = [[_("Time (WIB)"), _("Description"), _("Reference"), _("Amount"), _("Balance")]]
    for at, description, reference, *amounts in lines:
        # The standard fonts have no minus sign.
        figures = ("" if amount is None else str(Money(amount, currency)).replace("−", "-") for amount in amounts)
        rows.append([f"{at.astimezone(WIB):%d-%m-%Y %H:%M}", _text(description, CELL), reference or "", *figures])
    return LongTable(rows, COLUMN_WIDTHS, style=TABLE, repeatRows=1)


def _footer(canvas: Any, document: Any) -> None:
    made_at = f"{now().astimezone(WIB):%d-%m-%Y %H:%M} WIB"
    canvas.setFont("Helvetica", 7)
    canvas.drawRightString(
        A4[0] - MARGIN, MARGIN / 2, _("Made %(time)s, page %(page)s", time=made_at, page=document.page)
    )
