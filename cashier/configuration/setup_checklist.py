"""What a new installation still has to set up, read from its real state."""

from dataclasses import dataclass

from flask_babel import gettext as _

from cashier.controls.permissions import Permission, can
from cashier.controls.policy import policy
from cashier.core.settings import settings
from cashier.db.queries import any_row
from cashier.providers.routing import can_check_names, gateways
from cashier.rates.plausibility import USD
from cashier.rates.quotes import Market
from cashier.rates.sources import RATES_PAGE
from cashier.users.staff import members
from models.accounts import Account, AccountType
from models.servers import Server


@dataclass(frozen=True)
class Step:
    name: str
    done: bool
    title: str
    advice: str
    link: str | None = None
    variables: tuple[str, ...] = ()


def _is_stocked(account_type: AccountType) -> bool:
    return any_row(Account.customer_id.is_(None), Account.type == account_type, Account.deleted_at.is_(None))


def steps() -> list[Step]:
    approvers = [
        user for user in members() if user.password and can(user, Permission.MOVE_MONEY) and not user.sponsor_id
    ]
    return [
        Step(
            "provider",
            bool(gateways()),
            _("Connect a payment provider"),
            _("Set the keys of Xendit, Midtrans or both in the environment, then restart."),
            "/admin/settings/providers",
            ("XENDIT_API_KEY", "XENDIT_CALLBACK_TOKEN", "MIDTRANS_SERVER_KEY"),
        ),
        Step(
            "mail",
            bool(settings().smtp_url) and not settings().mail_from.endswith("@localhost"),
            _("Set up email"),
            _("Nobody can register or reset a password without it. Set these in the environment, then restart."),
            variables=("SMTP_URL", "MAIL_FROM"),
        ),
        Step(
            "chat",
            bool(settings().chat_webhook_url),
            _("Add a second channel for alarms"),
            _(
                "Alarms go only by email, so nobody hears them while email is down. Make an incoming webhook in Slack, "
                "Mattermost or Google Chat, set its address in the environment, then restart."
            ),
            variables=("CHAT_WEBHOOK_URL",),
        ),
        Step(
            "server",
            any_row(Server.api_url.is_not(None), Server.groups.any()),
            _("Connect your MT5 server"),
            _("Enter its Web API credentials and at least one group. Until then, deposits do not reach the terminal."),
            "/admin/settings/servers",
        ),
        Step(
            "rate",
            Market().rate(USD) is not None,
            _("Get a dollar rate"),
            _("The worker fetches it from Bank Indonesia. Without a rate, conversions wait."),
            RATES_PAGE,
        ),
        Step(
            "live_rate",
            any_row(Server.rate_symbol.is_not(None)),
            _("Use your MT5 server's live rate"),
            _(
                "Bank Indonesia's rate is up to a day old, and customers can deposit or withdraw against it. "
                "Enter your server's USD/IDR symbol, if it has one."
            ),
            "/admin/settings/servers",
        ),
        Step(
            "pool",
            _is_stocked(AccountType.DEMO) and _is_stocked(AccountType.LIVE),
            _("Stock the account pool"),
            _("Each new customer takes one DEMO and one LIVE login. Import some, or set a target on the server."),
            "/admin/forex/pool",
        ),
        Step(
            "staff",
            len(approvers) > 1,
            _("Add a second approver"),
            _(
                "Once there is money, many changes take two people. Invite a colleague as finance or administrator, "
                "then confirm them on the host with “kasir staff confirm”."
            ),
            "/admin/staff",
        ),
        Step(
            "legal",
            all((policy().company_name, policy().terms_version, policy().privacy_version)),
            _("Company and legal"),
            _(
                "Name your company and publish your terms and privacy notice. "
                "Until then, registration records no consent."
            ),
            "/admin/settings/legal",
        ),
        Step(
            "brand",
            bool(policy().support_contact),
            _("Add your brand"),
            _("Set your name, colour and logo, and say how customers reach support."),
            "/admin/settings/brand",
        ),
        Step(
            "name_check",
            can_check_names(),
            _("Turn on the bank name check"),
            _(
                "Xendit cannot ask a bank who holds an account; only Midtrans Iris can. Without Iris, a customer sends "
                "proof of each bank account, and staff judge it. Set these in the environment, then restart."
            ),
            variables=(
                "MIDTRANS_SERVER_KEY",
                "MIDTRANS_IRIS_CREATOR_KEY",
                "MIDTRANS_IRIS_APPROVER_KEY",
                "MIDTRANS_IRIS_MERCHANT_KEY",
            ),
        ),
    ]


def remaining_steps() -> list[Step]:
    return [step for step in steps() if not step.done]
