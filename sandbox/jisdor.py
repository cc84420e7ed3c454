"""Bank Indonesia's JISDOR: one rate for each working day, published at 16:15 WIB."""

from datetime import date, datetime, timedelta
from decimal import Decimal

from aiohttp import web

from sandbox.records import WIB, now
from sandbox.world import WORLD

PUBLISHED_AFTER = timedelta(hours=16, minutes=15)
MOST_DAYS = 366
SATURDAY = 5


def last_published_day(moment: datetime) -> date:
    return (moment.astimezone(WIB) - PUBLISHED_AFTER).date()


async def get_rates(request: web.Request) -> web.Response:
    behaviour = request.app[WORLD].behaviour
    fields = await request.post() if request.method == "POST" else request.query
    try:
        start, end = (date.fromisoformat(str(fields[name])) for name in ("startDate", "endDate"))
        currency = fields["mts"]
    except (KeyError, ValueError):
        return web.Response(text="mts, startDate and endDate (YYYY-MM-DD) are required.", status=500)
    end = min(end, behaviour.jisdor_last_day or last_published_day(now()))
    days = [end - timedelta(days=back) for back in range(min((end - start).days + 1, MOST_DAYS))]
    days = [day for day in days if day.weekday() < SATURDAY and currency == "USD"]
    tables = "".join(_table(number, day, behaviour.usd_idr) for number, day in enumerate(days, 1))
    document = (
        '<?xml version="1.0" encoding="utf-8"?>\n<DataSet xmlns="http://tempuri.org/">'
        '<xs:schema id="NewDataSet" xmlns="" xmlns:xs="http://www.w3.org/2001/XMLSchema">'
        '<xs:element name="Table"/></xs:schema>'
        '<diffgr:diffgram xmlns:diffgr="urn:schemas-microsoft-com:xml-diffgram-v1">'
        f'<NewDataSet xmlns="">{tables}</NewDataSet></diffgr:diffgram></DataSet>'
    )
    return web.Response(text=document, content_type="text/xml")


def _table(number: int, day: date, rate: Decimal) -> str:
    cells = {
        "id": number,
        "lnk": 23,
        "nil": "1.00",
        "beli": f"{rate:.2f}",
        "jual": f"{rate:.2f}",
        "tgl": f"{day}T00:00:00+07:00",
        "mts": "USD  ",
    }
    row = "".join(f"<{name}_subkursasing>{value}</{name}_subkursasing>" for name, value in cells.items())
    return f'<Table diffgr:id="Table{number}">{row}</Table>'
