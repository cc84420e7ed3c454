"""Moving records into the past, which is how time passes for the demo's seed."""

from dataclasses import fields, is_dataclass, replace
from datetime import datetime, timedelta
from typing import Any


def aged(value: Any, by: timedelta) -> Any:
    """Return a copy in which every time, however deeply nested, is that much earlier."""
    match value:
        case datetime():
            return value - by
        case dict():
            return {key: aged(each, by) for key, each in value.items()}
        case list() | tuple():
            return type(value)(aged(each, by) for each in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{field.name: aged(getattr(value, field.name), by) for field in fields(value)})
    return value
