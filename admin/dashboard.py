"""The staff's overview page."""

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from admin.notices import flash_result
from cashier.accounts import pool_stock
from cashier.configuration import pause_scopes, setup_checklist
from cashier.controls import alarms
from cashier.controls.permissions import Permission, can
from cashier.monitoring import alarm_labels, alerts, backlogs, dashboard, health_checks, heartbeats, totals
from cashier.monitoring.chart import chart_of
from cashier.rates.quotes import Market
from cashier.web.access import me, staff_only
from cashier.web.forms import render

blueprint = Blueprint("dashboard", __name__)
blueprint.add_app_template_global(alerts.lines, "alert_lines")  # for the alert mail


@blueprint.get("")
@staff_only(Permission.VIEW)
def show() -> ResponseReturnValue:
    days, waiting, stock_levels = totals.recent(), backlogs.backlogs(), pool_stock.levels()
    is_new = can(me(), Permission.ADMINISTER) and not any(day.payments for day in days)
    return render(
        "admin/records/dashboard.html",
        setup_steps=setup_checklist.remaining_steps() if is_new else [],
        days=days,
        chart=chart_of(days),
        backlogs=waiting,
        links={backlog.name: backlog.link for backlog in waiting},
        shown_up_to=backlogs.SHOWN_UP_TO,
        rate=Market().rate("USD"),
        alive=heartbeats.alive(),
        servers=[(name, probe, health_checks.is_up(probe)) for name, probe in health_checks.last_probes()],
        stock=pool_stock,
        stock_levels=stock_levels,
        stock_now={level.type: level.figures for level in stock_levels},
        describe_pause=pause_scopes.describe,
        dashboard=dashboard,
        wording=alarm_labels,
    )


@blueprint.post("/alarms/<int:alarm_id>/acknowledge")
@staff_only(Permission.OPERATE)
def acknowledge(alarm_id: int) -> ResponseReturnValue:
    alarms.acknowledge(alarm_id, me())
    flash_result(_("The alarm is acknowledged."))
    return redirect(url_for(".show"))


@blueprint.get("/days")
@staff_only(Permission.VIEW)
def days() -> ResponseReturnValue:
    return render("admin/records/days.html", days=totals.recent())
