"""The `[world]` table, in each of its kinds."""

from typing import Annotated, Self, TypeAlias

from pydantic import Field, model_validator

from amarl.mission import values
from amarl.mission.faults import KeyFault
from amarl.mission.table import Table, expecting, one_of
from amarl.world import DISABLED, OWN_COSTS, SlipTo


class GridTable(Table):
    heading = "world"

    grid: values.Text
    slip: values.Chance = 0.0
    slip_to: Annotated[SlipTo, expecting('"stay" or "sideways"')] = "stay"
    slip_together: values.Flag = False
    can_wait: values.Flag = True


class RouteTable(Table):
    heading = "routes"

    source: values.Name | None = Field(None, alias="from")
    to: values.Name | None = None
    between: values.Ends | None = None
    name: values.Name | None = None
    time: values.Duration
    distance: values.Amount | None = None
    risk: values.Share = 0.0
    costs: dict[values.Name, values.Weight] = Field(default_factory=dict)

    @property
    def directions(self) -> list[tuple[str, str]]:
        if self.between and not (self.source or self.to):
            return [self.between, self.between[::-1]]
        if self.source and self.to and not self.between:
            return [(self.source, self.to)]
        raise ValueError("Its ends are not clear. Give either 'from' and 'to', or 'between' for a two-way route.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        source, target = self.directions[0]
        if source == target:
            raise ValueError(f"It leads from {source!r} to itself. Join two places: a robot can always wait.")
        if DISABLED in (source, target):
            raise ValueError(f"The place {DISABLED!r} is built in. Choose another name.")
        for name in OWN_COSTS:
            if name in self.costs:
                raise KeyFault(("costs", name), "This cost is built in. Give it outside 'costs', or rename it.")
        return self

    @classmethod
    def repair(cls, key: str) -> str:
        return f"{super().repair(key)} A cost of your own goes in a table: costs = {{ {key} = ... }}."


class PassageTable(Table):
    heading = "passages"

    way_in: values.Name = Field(alias="in")
    way_out: values.Name = Field(alias="out")
    time: values.Amount
    risk: values.Share


class HazardTable(Table):
    heading = "hazards"

    at: Annotated[tuple[values.Name, ...], values.SOME]
    passages: Annotated[tuple[PassageTable, ...], values.SOME]


class RoutesTable(Table):
    heading = "world"

    routes: Annotated[tuple[RouteTable, ...], values.SOME]
    noise: values.Share = 0.1
    hazards: dict[values.Name, HazardTable] = Field(default_factory=dict)


class PrismTable(Table):
    heading = "world"

    prism: values.Name
    constants: dict[values.Name, values.Constant] = Field(default_factory=dict)


WorldTable: TypeAlias = Annotated[
    GridTable | RoutesTable | PrismTable, one_of(grid=GridTable, routes=RoutesTable, prism=PrismTable)
]
