"""Finds a mission's places and labels in its world."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from amarl.arrays import Bools, Ints
from amarl.errors import InputError, suggestion
from amarl.mission.faults import KeyFault, dotted, located
from amarl.mission.schema import LabelTable
from amarl.world import COLLISION, Label, World, in_polygon


class Atlas:
    """Looks up, in a world, places as users write them."""

    def __init__(self, world: World) -> None:
        self.world = world

    @cached_property
    def _points(self) -> Ints:
        return np.array(self.world.places)

    def find(self, place: tuple[int, int]) -> int:
        if place in self.world.index:
            return self.world.index[place]
        low, high = self._points.min(axis=0).tolist(), self._points.max(axis=0).tolist()
        x, y = place
        among_places = low[0] <= x <= high[0] and low[1] <= y <= high[1]
        cause = "is a wall" if among_places else "is off the grid, or a wall at its edge"
        raise InputError(
            f"{list(place)} {cause}. Choose a free cell between {low} and {high}: "
            "x is the column from the left and y the row from the top, both from 0."
        )

    def at(self, places: Sequence[tuple[int, int]]) -> Bools:
        marked = np.zeros(len(self.world.places), np.bool_)
        marked[[self.find(place) for place in places]] = True
        return marked

    def within(self, corners: Sequence[tuple[float, float]]) -> Bools:
        marked = in_polygon(self._points, corners)
        if not marked.any():
            raise InputError("The polygon covers no place, so the label could never hold. Check its corners.")
        return marked


def resolve_labels(tables: Mapping[str, LabelTable], atlas: Atlas, names: Sequence[str]) -> dict[str, Label]:
    """The map's own labels, then those of `[labels]` in the order written."""
    places = dict(atlas.world.labels)
    labels = {name: Label(marked, tuple(range(len(names)))) for name, marked in places.items()}
    _check_names(tables, labels)
    for name in _sources_first(tables):
        with located(dotted("labels", name)):
            places[name] = _places(tables[name], atlas, places)
    for name, table in tables.items():
        with located(dotted("labels", name)):
            labels[name] = _label(table, places[name], names)
    return labels


def _check_names(tables: Mapping[str, LabelTable], on_map: Mapping[str, Label]) -> None:
    known = {*tables, *on_map}
    for name, table in tables.items():
        if name == COLLISION:
            raise KeyFault(("labels", name), "This label is built in. Choose another name.")
        if name in on_map:
            raise KeyFault(("labels", name), "The grid already has this letter as a label. Choose another name.")
        if isinstance(table.at, str) and table.at not in known:
            cause = f"No label with places is named {table.at!r}. {suggestion(table.at, known - {name})}"
            raise KeyFault(("labels", name, "at"), cause)


def _sources_first(tables: Mapping[str, LabelTable]) -> list[str]:
    """The labels, each after the one whose places it takes."""
    sources = {name: [table.at] if isinstance(table.at, str) else [] for name, table in tables.items()}
    try:
        return [name for name in TopologicalSorter(sources).static_order() if name in tables]
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"The labels refer to each other in a circle: {' -> '.join(cycle)}. Give one of them places."
        raise KeyFault(("labels", cycle[0], "at"), cause) from None


def _places(table: LabelTable, atlas: Atlas, known: Mapping[str, Bools]) -> Bools:
    if isinstance(table.at, str):
        return known[table.at]
    return atlas.within(table.polygon) if table.polygon else atlas.at(table.at or ())


def _label(table: LabelTable, places: Bools, names: Sequence[str]) -> Label:
    chosen = table.robots or names
    for name in chosen:
        if name not in names:
            raise InputError(f"No robot is named {name!r}. {suggestion(name, names)}")
    count = len(chosen) if table.count == "all" else table.count
    if count > len(chosen):
        raise InputError(f"A count of {count} could never hold. Use at most {len(chosen)}, the number of its robots.")
    return Label(places, tuple(sorted(map(names.index, chosen))), count)
