"""Finds a mission's places and labels in its world."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from amarl.arrays import Bools, Ints
from amarl.errors import InputError, suggestion
from amarl.mission.faults import KeyFault, dotted, located
from amarl.mission.schema import LabelTable
from amarl.world import COLLISION, DISABLED, Label, Place, World, in_polygon


class Atlas:
    """Looks up, in a world, places as users write them."""

    def __init__(self, world: World, is_grid: bool) -> None:
        self.world = world
        self.is_grid = is_grid

    @cached_property
    def places(self) -> list[Place]:
        """Those that users can name, each once."""
        return [place for place in self.world.index if place != DISABLED]

    @cached_property
    def _points(self) -> Ints:
        return np.array(self.world.places)

    def find(self, place: Place) -> int:
        if place not in self.world.index or place == DISABLED:
            raise InputError(self._why_not(place))
        return self.world.index[place]

    def at(self, places: Sequence[Place]) -> Bools:
        marked = np.zeros(len(self.world.places), np.bool_)
        marked[[self.find(place) for place in places]] = True
        # A place inside a hazard is listed once for each way in, and the index has just one of them.
        return marked[self._indexed] if self.world.timing else marked

    @cached_property
    def _indexed(self) -> Ints:
        return np.array([self.world.index[place] for place in self.world.places])

    def within(self, corners: Sequence[tuple[float, float]]) -> Bools:
        if not self.is_grid:
            raise InputError("Only a grid's places have positions for a polygon to cover. List the places with 'at'.")
        marked = in_polygon(self._points, corners)
        if not marked.any():
            raise InputError("The polygon covers no place, so the label could never hold. Check its corners.")
        return marked

    def _why_not(self, place: Place) -> str:
        if self.world.timing:
            return f"No route has the place {written(place)!r}. {suggestion(written(place), map(str, self.places))}"
        if not self.is_grid:
            example = written(self.places[0])
            return f"{written(place)} is no reachable state. List the variables' values in order, as in {example}."
        if isinstance(place, str) or len(place) != 2:
            return f"{written(place)} is not a cell. Write a place on a grid as [x, y]."
        low, high = self._points.min(axis=0).tolist(), self._points.max(axis=0).tolist()
        x, y = place
        among_places = low[0] <= x <= high[0] and low[1] <= y <= high[1]
        cause = "is a wall" if among_places else "is off the grid, or a wall at its edge"
        return (
            f"{written(place)} {cause}. Choose a free cell between {low} and {high}: "
            "x is the column from the left and y the row from the top, both from 0."
        )


def written(place: Place) -> str:
    return place if isinstance(place, str) else json.dumps(place)


def find_label(name: str, labels: Mapping[str, Label]) -> Label:
    if name not in labels:
        raise InputError(f"No label with places is named {name!r}. {suggestion(name, labels)}")
    if not labels[name].places.any():
        raise InputError(f"No reachable state has the label {name!r}. Choose another, or correct the model.")
    return labels[name]


def plain_places(name: str, labels: Mapping[str, Label], robots: int) -> Bools:
    """The places of a label that is used for its places alone."""
    label = find_label(name, labels)
    if label.count > 1 or len(label.robots) < robots:
        raise InputError(f"Only the places of {name!r} would count here. Use a label without 'robots' and 'count'.")
    return label.places


def resolve_labels(tables: Mapping[str, LabelTable], atlas: Atlas, names: Sequence[str]) -> dict[str, Label]:
    """The map's own labels, then those of `[labels]` in the order written."""
    places = dict(atlas.world.labels)
    labels = {name: Label(marked, tuple(range(len(names)))) for name, marked in places.items()}
    _check_names(tables, atlas)
    for name in _sources_first(tables):
        with located(dotted("labels", name)):
            places[name] = _places(tables[name], atlas, places)
    for name, table in tables.items():
        with located(dotted("labels", name)):
            labels[name] = _label(table, places[name], names)
    return labels


def _check_names(tables: Mapping[str, LabelTable], atlas: Atlas) -> None:
    on_map = atlas.world.labels
    known = {*tables, *on_map}
    for name, table in tables.items():
        if name == COLLISION:
            raise KeyFault(("labels", name), "This label is built in. Choose another name.")
        if name in on_map:
            owner = "The grid already has this letter as a label" if atlas.is_grid else "The model has this label"
            raise KeyFault(("labels", name), f"{owner}. Choose another name.")
        if isinstance(table.at, str) and table.at not in known:
            is_place = table.at in atlas.world.index
            repair = f'For the place, write ["{table.at}"].' if is_place else suggestion(table.at, known - {name})
            raise KeyFault(("labels", name, "at"), f"No label with places is named {table.at!r}. {repair}")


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
