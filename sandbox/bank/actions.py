"""Acting as a sender, as the broker's staff, or as the bank itself."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from sandbox.actions import Rupiah, action
from sandbox.records import BankLine, BankName, BankRail, now
from sandbox.store import Refused
from sandbox.world import World

Words = Annotated[str, Field(max_length=100, pattern=r'^[^;"\x00-\x1f]*$')]  # some layouts quote nothing


@action
def bank_transfer(
    world: World,
    amount: Rupiah,
    name: Words = "",
    note: Words = "",
    bank: BankName = "bca",
    rail: BankRail = "in_house",
    direction: Literal["in", "out"] = "in",
    sen: Annotated[int, Field(ge=0, le=99)] = 0,
    at: AwareDatetime | None = None,
    pending: bool = False,
) -> BankLine:
    lines, size = world.records.bank_lines, amount + Decimal(sen) / 100
    line = BankLine(
        id=lines[-1].id + 1 if lines else 1,
        bank=bank,
        at=at or now(),
        amount=size if direction == "in" else -size,
        rail=rail,
        name=name,
        note=note,
        pending=pending,
    )
    lines.append(line)
    return line


@action
def date_bank_line(world: World, id: int, at: AwareDatetime | None = None) -> None:
    line = _line(world, id)
    line.pending, line.at = False, at or now()


@action
def remove_bank_line(world: World, id: int) -> None:
    world.records.bank_lines.remove(_line(world, id))


def _line(world: World, id: int) -> BankLine:
    for line in world.records.bank_lines:
        if line.id == id:
            return line
    raise Refused(f"There is no bank line {id}.")
