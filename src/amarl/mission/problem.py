"""A mission with every name looked up and every file read: what the later stages work on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from amarl.errors import InputError, suggestion
from amarl.logic import Automaton, parse_ltl, read_hoa
from amarl.mission.faults import KeyFault, dotted, located
from amarl.mission.files import decode
from amarl.mission.labels import Atlas, resolve_labels
from amarl.mission.requirements import Bound, HoaRequirement, LtlRequirement, Requirement, Task
from amarl.mission.schema import Learn, Mission, RequireTable, TeamTable, WorldTable
from amarl.world import COLLISION, Label, World, read_grid


@dataclass(frozen=True, eq=False)
class Problem:
    mission: Mission
    world: World
    names: tuple[str, ...]
    start: tuple[int, ...]
    """For each robot, the index of its place."""
    labels: Mapping[str, Label]
    """The map's own labels and those of `[labels]`. `collision` is not among them."""
    requirements: tuple[Requirement, ...]
    reward: Mapping[str, float]
    """The weights of labels, `collision` and costs. Empty when the mission leaves the reward to the method."""
    learn: Learn

    @property
    def task(self) -> Task | None:
        return next((each for each in self.requirements if isinstance(each, Task)), None)

    @property
    def propositions(self) -> tuple[str, ...]:
        """The labels that the requirements read."""
        return tuple(dict.fromkeys(name for each in self.requirements for name in each.propositions))


def resolve(mission: Mission) -> Problem:
    """Builds the mission's world, and checks all that the mission says against it."""
    with located(mission.origin.name):
        world = _world(mission.world)
        atlas = Atlas(world)
        start = _start(mission.team, atlas)
        names = mission.team.names or tuple(f"r{robot}" for robot in range(len(start)))
        labels = resolve_labels(mission.labels, atlas, names)
        propositions = (*labels, COLLISION)
        inputs = mission.inputs()
        requirements = tuple(_requirement(name, table, propositions, inputs) for name, table in mission.require.items())
        _check_reward(mission.reward, propositions, world.costs)
    return Problem(mission, world, names, start, labels, requirements, dict(mission.reward), mission.learn)


def _world(table: WorldTable) -> World:
    with located("world.grid"):
        return read_grid(
            table.grid,
            slip=table.slip,
            slip_to=table.slip_to,
            slip_together=table.slip_together,
            can_wait=table.can_wait,
        )


def _start(team: TeamTable, atlas: Atlas) -> tuple[int, ...]:
    start = []
    for robot, place in enumerate(team.start):
        with located(dotted("team", "start", robot)):
            start.append(atlas.find(place))
    return tuple(start)


def _requirement(
    name: str, table: RequireTable, propositions: Collection[str], inputs: Mapping[str, bytes]
) -> Requirement:
    match table:
        case RequireTable(ltl=str(text)):
            with located(dotted("require", name, "ltl")):
                formula = parse_ltl(text, propositions)
                return LtlRequirement(name, str(formula), formula, Bound(True, table.at_least))
        case RequireTable(hoa=str(file)):
            with located(f"{dotted('require', name, 'hoa')}: {file}"):
                return HoaRequirement(name, _automaton(inputs[file], propositions), file, Bound(True, table.at_least))
    raise AssertionError("a validated requirement has a kind")


def _automaton(content: bytes, propositions: Collection[str]) -> Automaton:
    automaton = read_hoa(decode(content))
    for name in automaton.propositions:
        if name not in propositions:
            raise InputError(f"Its proposition {name!r} is not a label. {suggestion(name, propositions)}")
    return automaton


def _check_reward(names: Collection[str], propositions: Collection[str], costs: Collection[str]) -> None:
    for name in names:
        if name in propositions and name in costs:
            raise KeyFault(("reward", name), "This is both a label and a cost. Rename the label.")
        if name not in propositions and name not in costs:
            raise KeyFault(
                ("reward", name), f"There is no such label or cost. {suggestion(name, [*propositions, *costs])}"
            )
