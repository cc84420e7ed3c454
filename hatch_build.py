"""Compiles the translations whenever the project is built or installed."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileTranslations(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # By path, because the project cannot be imported while it is being built.
        runpy.run_path(str(Path(self.root, "translations", "catalogues.py")), run_name="__main__")
