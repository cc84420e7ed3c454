import os
import shutil

import pytest

from sandbox.demo.errors import CannotStart
from sandbox.demo.programs import Package, ensure_installed


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A missing package, on a PATH whose only installer is a stand-in for apt-get."""
    installed = tmp_path / "installed"
    for name in ("env", "sh"):
        (tmp_path / name).symlink_to(shutil.which(name))
    (tmp_path / "apt-get").write_text(f'#!/bin/sh\n[ "$1" = install ] && echo "$@" > "{installed}"\n')
    (tmp_path / "apt-get").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr("sys.stdin.isatty", lambda: False)
    return Package("Sample", lambda: installed if installed.exists() else None, "sample-server", "sample")


def test_root_without_a_terminal_is_told_and_gets_the_package(package, monkeypatch, capsys):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    ensure_installed(package)
    assert package.find().read_text().endswith("sample-server\n")
    assert "Kasir needs Sample" in capsys.readouterr().err


def test_an_ordinary_user_without_a_terminal_gets_the_exact_line(package, monkeypatch, capsys):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(CannotStart, match="Nothing was installed"):
        ensure_installed(package)
    assert "sudo apt-get update && sudo env" in capsys.readouterr().err


def test_nothing_is_installed_when_the_answer_is_no(package, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("click.confirm", lambda *_, **__: False)
    with pytest.raises(CannotStart, match="Nothing was installed"):
        ensure_installed(package)
    assert package.find() is None
