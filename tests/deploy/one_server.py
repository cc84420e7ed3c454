"""The files in deploy/, installed under one folder and run without systemd: the units' commands, behind real nginx."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from string import Template

import trustme
from click.testing import CliRunner

from sandbox import rehearsal
from sandbox.demo.child import Child
from sandbox.demo.programs import find_nginx
from sandbox.demo.servers import HOST, free_port
from sandbox.demo.stack import is_listening

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
# Name a virtualenv that holds the wheel to run that, in place of the checkout.
WHEEL_VENV = os.environ.get("KASIR_WHEEL_VENV")
FOLDERS = ("/etc/kasir", "/etc/letsencrypt", "/usr/local/bin", "/var/backups", "/var/lib", "/var/log")
CERTIFICATES = "etc/letsencrypt/live/localhost"
KEYS = (
    *("XENDIT_API_KEY", "XENDIT_CALLBACK_TOKEN", "MIDTRANS_SERVER_KEY", "BCA_CLIENT_SECRET"),
    *(f"MIDTRANS_IRIS_{role}_KEY" for role in ("CREATOR", "APPROVER", "MERCHANT")),
)


def variables_in(text):
    return dict(word.split("=", 1) for word in shlex.split(text, comments=True))


def new_rehearsal():
    return variables_in(CliRunner().invoke(rehearsal.main).stdout)


class OneServer:
    """Only paths, ports and the host name differ from the files as they are shipped."""

    def __init__(self, root, postgres):
        self.root, self.running = root, {}
        self.ports = {shipped: free_port() for shipped in (80, 443, 8000, 8900, 8925)}
        self.url = f"https://localhost:{self.ports[443]}"
        self.units, self.authority_file = root / "etc/systemd/system", root / "authority.pem"
        self.path = f"{root}/usr/local/bin:{postgres.program('pg_dump').parent}:/usr/bin:/bin"
        for folder in ("etc/kasir", "var/backups/kasir", "var/log/nginx", CERTIFICATES):
            (root / folder).mkdir(parents=True)
        for source, target in (("systemd", self.units), ("bin", root / "usr/local/bin")):
            for file in shutil.copytree(DEPLOY / source, target).rglob("*"):
                if file.is_file():
                    file.write_text(self.localised(file.read_text()))
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority_file)
        certificate = authority.issue_cert("localhost")
        certificate.cert_chain_pems[0].write_to_path(root / CERTIFICATES / "fullchain.pem")
        certificate.private_key_pem.write_to_path(root / CERTIFICATES / "privkey.pem")

    def localised(self, text):
        text = re.sub(r" *listen \[::\].*\n", "", text).replace("listen ", f"listen {HOST}:")
        text = re.sub(r"\b(80|443|8000|8900|8925)\b", lambda port: str(self.ports[int(port[0])]), text)
        text = text.replace("https://kasir.example.com", self.url).replace("kasir.example.com", "localhost")
        text = re.sub("|".join(FOLDERS), lambda folder: f"{self.root}{folder[0]}", text)
        return text.replace("/opt/kasir/venv", WHEEL_VENV or sys.prefix)

    def _environment(self):
        code = {} if WHEEL_VENV else {"PYTHONPATH": str(ROOT)}
        return {"PATH": self.path, "SSL_CERT_FILE": str(self.authority_file), **code}

    def unit_settings(self, unit, key):
        name, _, instance = unit.partition("@")
        files = (self.units / f"{name}{'@' * bool(instance)}.service", self.units / "kasir-.service.d/common.conf")
        text = "".join(file.read_text() for file in files).replace("%i", instance)
        return re.findall(rf"^{key}=(.*)$", text, re.MULTILINE)

    def variables(self, unit="kasir-web"):
        found = {}
        for name in self.unit_settings(unit, "EnvironmentFile"):
            if not name.startswith("-") or Path(name[1:]).exists():
                found |= variables_in(Path(name.removeprefix("-")).read_text())
        return found

    def start(self, *units):
        for unit in units:
            environment = self._environment() | self.variables(unit)
            (line,) = self.unit_settings(unit, "ExecStart")
            command = [Template(word).substitute(environment) for word in shlex.split(line)]
            self.running[unit] = Child(unit, command, self.root / f"var/log/{unit}.log", env=environment, cwd="/")

    def spawn(self, name, line):
        log = self.root / f"var/log/{name}.log"
        self.running[name] = Child(name, shlex.split(line), log, env=self._environment(), cwd="/")

    def stop(self, *units):
        """Stop units as KillMode=mixed does, and return their exit statuses."""
        stopping = {unit: self.running.pop(unit) for unit in units}
        for child in stopping.values():
            child.ask_to_stop(signal.SIGTERM)
        for unit, child in stopping.items():
            child.reap(int(self.unit_settings(unit, "TimeoutStopSec")[0]))
        return [child.process.returncode for child in stopping.values()]

    def start_nginx(self):
        site, main = self.root / "etc/kasir.conf", self.root / "etc/nginx.conf"
        site.write_text(self.localised((DEPLOY / "nginx.conf").read_text()))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {self.root}/{kind};" for kind in kinds)
        main.write_text(
            f"daemon off; master_process off; pid {self.root}/nginx.pid; events {{}}"
            f"http {{ access_log off; {temporary} include {site}; }}"
        )
        nginx = Child("nginx", [find_nginx(), "-e", "stderr", "-c", main], self.root / "var/log/nginx.log")
        self.running["nginx"] = nginx
        nginx.wait_until(lambda: is_listening(self.ports[443]))

    def shell(self, line, expect=0, **variables):
        """Run a line as an operator types it, and return what it printed."""
        options = {"env": self._environment() | variables, "cwd": "/", "text": True, "timeout": 180}
        done = subprocess.run(["sh", "-ec", self.localised(line)], capture_output=True, **options)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    def kill(self):
        for child in self.running.values():
            child.reap()

    def log(self):
        return "".join(f"{file.name}:\n{file.read_text()}" for file in self.root.glob("var/log/**/*.log"))
