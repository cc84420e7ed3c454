"""Xendit's CSV reports: in UTC when asked for by API, and in WIB when exported as from its dashboard."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, Literal

from aiohttp import web
from pydantic import AwareDatetime, BaseModel, Field

from sandbox.records import WIB, Payment, Payout, new_uuid, now
from sandbox.store import Movement, Store
from sandbox.timeline import EARLIEST, LATEST
from sandbox.wire import csv_reply, utc_text
from sandbox.world import WORLD, World
from sandbox.xendit import bodies
from sandbox.xendit.transactions_api import Filters, search
from sandbox.xendit.transport import XenditError, not_found, route

LONGEST_PERIOD = timedelta(days=92)
TRANSACTION_COLUMNS = (
    "Status,Type,Channel,Channel Name,Account Number,Currency,Amount,{fees},Net Amount,Reference,Transaction ID,"
    "Invoice ID,Batch ID,{id},Payment Date,Timestamp - Created,Timestamp - Updated,{times}Timezone,Description,"
    "Channel Reference{status}"
)
OLD_COLUMNS = {"fees": "Fee,VAT,3rd Party WHT,Xendit WHT", "id": "Payment ID"}
VERSIONS = {
    "VERSION_0": TRANSACTION_COLUMNS.format(**OLD_COLUMNS, times="", status=""),
    "VERSION_1": TRANSACTION_COLUMNS.format(
        **OLD_COLUMNS, times="Estimated Settlement Time,Timestamp - Settled,", status=",Settlement Status"
    ),
    "VERSION_2": TRANSACTION_COLUMNS.format(
        fees="Total Fee,Total VAT",
        id="Product ID",
        times="Estimated Settlement Time,Actual Settlement Time,",
        status=",Settlement Status",
    ),
}
BALANCE_COLUMNS = (
    "Product ID,Transaction ID,Transaction Type,Line Type,Payment Channel,Reference,Currency,Amount,Balance,"
    "Debit or Credit,Created Date ISO,Time Zone,Created Date,Payment Date,Settlement Date,Completed Date,Bank Code,"
    "Account Number,Channel Reference,Name,Description,Invoice ID,Ledger Sequence"
)
DETAILED_COLUMNS = (
    "Status,Type,Payment Method,Payment Channel,Account Number,Currency,Amount,Total Fee Amount,Total VAT Amount,"
    "Net Amount,Reference,Transaction ID,Invoice ID,Request Time,Payment Time,Timezone,Description,Settlement Status,"
    "Actual Settlement Time,Estimated Settlement Time,Product ID,Payment Request ID"
)
DEDUCTION_COLUMN = "Transaction Fee Deduction Type"  # an optional one, which only the dashboard offers
CHARGE_SUFFIXES = {"TRANSACTION": "", "FEE": " Fee", "VAT": " VAT"}
BALANCE_TYPES = {"QR_CODE": "QR_CODE_PAYMENT", "VIRTUAL_ACCOUNT": "VA_PAYMENT"}

Row = dict[str, object]


class Period(BaseModel):
    start: AwareDatetime = Field(default=EARLIEST, alias="from")
    end: AwareDatetime = Field(default=LATEST, alias="to")


class Report(BaseModel):
    type: Literal["TRANSACTIONS", "DETAILED_TRANSACTIONS", "BALANCE_HISTORY"]
    filter: Period = Period()
    format: Literal["CSV"] = "CSV"
    currency: Literal["IDR"] = "IDR"
    report_version: Literal["VERSION_0", "VERSION_1", "VERSION_2"] = "VERSION_0"


def routes() -> list[web.RouteDef]:
    return [
        route("POST", "/reports", create_report),
        route("GET", "/reports/{id}", get_report),
        web.get("/files/xendit/{name:transactions|detailed|balance}.csv", export),
        web.get("/files/xendit/reports/{id}.csv", download),
    ]


async def create_report(world: World, request: web.Request) -> dict[str, Any]:
    report = Report.model_validate_json(await request.read())
    if report.filter.end - report.filter.start >= LONGEST_PERIOD:
        raise XenditError(400, "DATE_RANGE_TOO_BIG", "filter.from and filter.to must be under 92 days apart")
    id, created = f"report_{new_uuid()}", utc_text(now())
    fields = {"id": id, "business_id": bodies.BUSINESS_ID, "created": created, "updated": created}
    world.records.reports[id] = report.model_dump(mode="json", by_alias=True) | fields
    return world.records.reports[id] | {"status": "PENDING"}


async def get_report(world: World, request: web.Request) -> dict[str, Any]:
    if (report := world.records.reports.get(request.match_info["id"])) is None:
        raise not_found("report")
    return report | {"status": "COMPLETED", "url": f"{request.url.origin()}/files/xendit/reports/{report['id']}.csv"}


async def download(request: web.Request) -> web.Response:
    world = request.app[WORLD]
    if (report := world.records.reports.get(request.match_info["id"])) is None:
        raise web.HTTPNotFound
    if "Authorization" in request.headers:  # the real link is on another host, which must never see the key
        raise web.HTTPBadRequest(text="A signed link takes no credentials.")
    return _csv(world.store, Report.model_validate(report), UTC)


async def export(request: web.Request) -> web.Response:
    types = {"transactions": "TRANSACTIONS", "detailed": "DETAILED_TRANSACTIONS", "balance": "BALANCE_HISTORY"}
    report = Report.model_validate({"type": types[request.match_info["name"]], "report_version": "VERSION_2"})
    return _csv(request.app[WORLD].store, report, WIB, DEDUCTION_COLUMN)


def _csv(store: Store, report: Report, zone: timezone, *optional_columns: str) -> web.Response:
    if report.type == "TRANSACTIONS":
        header = [*VERSIONS[report.report_version].split(","), *optional_columns]
        rows = _transaction_rows(store, report.filter, zone)
    elif report.type == "DETAILED_TRANSACTIONS":
        header = DETAILED_COLUMNS.split(",")
        rows = (_detailed(row, store, zone) for row in _transaction_rows(store, report.filter, zone))
    else:
        header, rows = BALANCE_COLUMNS.split(","), _balance_rows(store, report.filter, zone)
    return csv_reply(f"xendit-{report.type.lower()}.csv", header, ([row.get(name) for name in header] for row in rows))


def _transaction_rows(store: Store, period: Period, zone: timezone) -> Iterator[Row]:
    for movement in search(store, Filters.model_validate({"created[gte]": period.start, "created[lte]": period.end})):
        listed, row = bodies.transaction(store, movement), _shared_cells(store, movement, zone)
        yield row | {
            "Status": listed["status"],
            "Type": listed["type"],
            "Channel": listed["channel_category"],
            "Channel Name": listed["channel_code"],
            "Amount": movement.amount_idr,
            **dict.fromkeys(("Fee", "Total Fee"), listed["fee"]["xendit_fee"]),
            **dict.fromkeys(("VAT", "Total VAT"), listed["fee"]["value_added_tax"]),
            **dict.fromkeys(("3rd Party WHT", "Xendit WHT"), 0),
            **dict.fromkeys(("Actual Settlement Time", "Timestamp - Settled"), row.get("Settlement Date")),
            "Net Amount": listed["net_amount"],
            "Payment ID": row["Product ID"],
            "Timestamp - Created": _local(movement.created_at, zone),
            "Timestamp - Updated": _local(movement.updated_at, zone),
            "Settlement Status": listed["settlement_status"],
            DEDUCTION_COLUMN: store.records.behaviour.xendit_fee_deduction,
        }


def _detailed(row: Row, store: Store, zone: timezone) -> Row:
    movement = store.movements[str(row["Transaction ID"])]
    is_payment, created_at = isinstance(movement, Payment), movement.created_at.astimezone(zone).isoformat()
    order = store.records.orders[movement.order_id] if isinstance(movement, Payment) else None
    return row | {
        "Status": "SUCCESSFUL" if row["Status"] == "SUCCESS" else row["Status"],
        "Payment Method": row["Channel"],
        "Total Fee Amount": row["Total Fee"],
        "Total VAT Amount": row["Total VAT"],
        "Request Time": order.created_at.astimezone(zone).isoformat() if order else created_at,
        "Payment Time": created_at if is_payment else None,
        "Payment Request ID": order.id if order else None,
    }


def _balance_rows(store: Store, period: Period, zone: timezone) -> Iterator[Row]:
    for position in store.lines_by_time["xendit"].oldest_first(period.start, period.end):
        line = store.records.balance_lines[position]
        movement = store.movements[line.movement_id]
        if isinstance(movement, Payment) and movement.hidden:
            continue
        its_type = BALANCE_TYPES.get(bodies.channel_category(movement), "DISBURSEMENT")
        no_payment_date: Row = {} if line.kind == "TRANSACTION" else {"Payment Date": None}
        yield _shared_cells(store, movement, zone) | {
            **no_payment_date,
            "Transaction Type": its_type + CHARGE_SUFFIXES[line.kind],
            "Line Type": f"{line.kind}_REVERSAL" if line.reversal else line.kind,
            "Amount": abs(line.amount_idr),
            "Balance": line.balance_idr,
            "Debit or Credit": "CREDIT" if line.amount_idr > 0 else "DEBIT",
            "Created Date ISO": utc_text(line.at),
            "Created Date": _local(line.at, zone),
            "Completed Date": _local(line.at, zone),
            "Ledger Sequence": position + 1,
        }


def _shared_cells(store: Store, movement: Movement, zone: timezone) -> Row:
    row: Row = {
        "Product ID": movement.id,
        "Transaction ID": movement.transaction_id,
        "Reference": bodies.listed_reference(store, movement),
        "Currency": "IDR",
        "Account Number": bodies.account_identifier(store, movement),
        "Payment Date": _local(movement.created_at, zone),
        **dict.fromkeys(("Timezone", "Time Zone"), f"{movement.created_at.astimezone(zone):%z} UTC"),
    }
    match movement:
        case Payment():
            row["Product ID"] = bodies.listed_product_id(store, movement)[3:]
            row["Payment Channel"] = movement.channel.upper()
            row["Estimated Settlement Time"] = _local(movement.settles_at, zone)
            row["Settlement Date"] = row["Estimated Settlement Time"] if movement.settled else None
        case Payout():
            row |= {"Payment Channel": movement.bank, "Bank Code": movement.bank, "Name": movement.holder_name}
            row["Description"] = movement.echoed.get("description")
    return row


def _local(moment: datetime, zone: timezone) -> str:
    return f"{moment.astimezone(zone):%d %b %Y, %H:%M:%S}"
