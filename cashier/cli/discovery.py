"""Importing every module of a package, so that a new page, job or table needs only a new file."""

import importlib
import pkgutil
from types import ModuleType


def modules_of(package_name: str) -> list[ModuleType]:
    package = importlib.import_module(package_name)
    found = pkgutil.walk_packages(package.__path__, f"{package_name}.")
    return [importlib.import_module(module.name) for module in found]
