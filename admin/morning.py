"""The morning page."""

from flask import Blueprint, flash, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from cashier import alarms, first_run, heartbeats, switches
from cashier.accounts import stock
from cashier.desk import alarm_wording, alerts, morning, queues, totals, watch
from cashier.desk.chart import chart_of
from cashier.rates.quotes import Market
from cashier.staff import Permission, can
from cashier.web.access import me, staff_only
from cashier.web.forms import render

blueprint = Blueprint("morning", __name__)
blueprint.add_app_template_global(alerts.lines, "alert_lines")  # for the alert mail


@blueprint.get("")
@staff_only(Permission.VIEW)
def show() -> ResponseReturnValue:
    days, backlogs = totals.recent(), queues.backlogs()
    is_new = can(me(), Permission.ADMINISTER) and not any(day.payments for day in days)
    return render(
        "desk/morning.html",
        setup_steps=first_run.remaining_steps() if is_new else [],
        days=days,
        chart=chart_of(days),
        backlogs=backlogs,
        links={backlog.name: backlog.link for backlog in backlogs},
        shown_up_to=queues.SHOWN_UP_TO,
        rate=Market().rate("USD"),
        alive=heartbeats.alive(),
        servers=[(name, probe, watch.is_up(probe)) for name, probe in watch.last_probes()],
        stock=stock,
        describe_switch=switches.describe,
        morning=morning,
        wording=alarm_wording,
    )


@blueprint.post("/alarms/<int:alarm_id>/acknowledge")
@staff_only(Permission.OPERATE)
def acknowledge(alarm_id: int) -> ResponseReturnValue:
    alarms.acknowledge(alarm_id, me())
    flash(_("The alarm is acknowledged."), "success")
    return redirect(url_for(".show"))


@blueprint.get("/days")
@staff_only(Permission.VIEW)
def days() -> ResponseReturnValue:
    return render("desk/days.html", days=totals.recent())
