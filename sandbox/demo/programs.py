"""Finds the server programs, and installs missing ones from apt or Homebrew."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from glob import glob
from pathlib import Path

import click

from sandbox.demo.errors import CannotStart

# Debian, Red Hat and Homebrew all keep PostgreSQL's server programs off the PATH.
POSTGRES_FOLDERS = (
    "/usr/lib/postgresql/{version}/bin",
    "/usr/pgsql-{version}/bin",
    "/opt/homebrew/opt/postgresql@{version}/bin",
    "/usr/local/opt/postgresql@{version}/bin",
    "/home/linuxbrew/.linuxbrew/opt/postgresql@{version}/bin",
)
MACOS_BROWSER = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"


def first_program(*names: str) -> Path | None:
    return next((Path(found) for name in names if (found := shutil.which(name))), None)


def find_postgres(version: str = "*") -> Path | None:
    """Return the folder of PostgreSQL's programs: this major version (or the newest) if installed, else the PATH's."""
    installed = [path for folder in POSTGRES_FOLDERS for path in glob(f"{folder.format(version=version)}/initdb")]  # noqa: PTH207
    installed.sort(key=lambda path: [int(number) for number in re.findall(r"\d+", path)], reverse=True)
    initdb = first_program(*installed, "initdb")
    return initdb.resolve().parent if initdb else None


def find_redis() -> Path | None:
    return first_program("redis-server", "valkey-server")


def find_browser() -> Path | None:
    return first_program("chromium", "chromium-browser", "google-chrome", MACOS_BROWSER)


def find_nginx() -> Path | None:
    return first_program("nginx", "/usr/sbin/nginx")


def find_systemd() -> Path | None:
    return first_program("systemd-analyze")


@dataclass(frozen=True)
class Package:
    label: str
    find: Callable[[], Path | None]
    apt_name: str
    homebrew_name: str


SERVERS = (
    Package("PostgreSQL", find_postgres, "postgresql", "postgresql@17"),
    Package("Redis", find_redis, "redis-server", "redis"),
)
BROWSER = Package("Chromium", find_browser, "chromium", "google-chrome")
ONE_SERVER = (
    Package("nginx", find_nginx, "nginx", "nginx"),
    Package("systemd", find_systemd, "systemd", "systemd"),
)


def install_commands(packages: list[Package]) -> list[list[str]]:
    if shutil.which("apt-get"):
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        install = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "--no-install-recommends"]
        return [[*sudo, "apt-get", "update"], [*sudo, *install, *(package.apt_name for package in packages)]]
    if shutil.which("brew"):
        return [["brew", "install", *(package.homebrew_name for package in packages)]]
    return []


def may_install() -> bool:
    if sys.stdin.isatty():
        return click.confirm("Run that now?", default=True, err=True)
    return os.geteuid() == 0 or bool(os.environ.get("CI"))


def ensure_installed(*packages: Package) -> None:
    missing = [package for package in packages if not package.find()]
    if not missing:
        return
    labels = " and ".join(package.label for package in missing)
    commands = install_commands(missing)
    if not commands:
        raise CannotStart(f"Kasir needs {labels}, and found neither apt nor Homebrew. Install that, then try again.")
    line = " && ".join(shlex.join(command) for command in commands)
    click.echo(f"Kasir needs {labels}, which this machine lacks. To install:\n\n    {line}\n", err=True)
    if not shutil.which(commands[0][0]) or not may_install():
        raise CannotStart("Nothing was installed. Run the line above, then try again.")
    click.echo(f"Installing {labels}...", err=True)
    for command in commands:
        # A failed index update need not stop the installation: what counts is whether the programs are there after it.
        subprocess.run(command, check=False)
    if not all(package.find() for package in missing):
        raise CannotStart(f"Installing {labels} failed. Fix what is reported above, then run: {line}")


@click.command()
@click.option("--browser", is_flag=True, help="Also Chromium, for the browser tests.")
@click.option("--one-server", is_flag=True, help="On Linux, also nginx and systemd, for the tests of deploy/.")
def main(browser: bool, one_server: bool) -> None:
    """Install PostgreSQL and Redis if they are missing."""
    ensure_installed(
        *SERVERS, *([BROWSER] if browser else []), *(ONE_SERVER if one_server and sys.platform == "linux" else ())
    )


if __name__ == "__main__":
    main()
