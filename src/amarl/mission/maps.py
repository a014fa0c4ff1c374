"""Builds the world of a mission that names a map file."""

from amarl.mission.faults import located
from amarl.mission.files import decode
from amarl.mission.schema import Mission
from amarl.mission.world_tables import MapTable
from amarl.world import World, movingai_grid, read_graph, read_grid


def map_world(table: MapTable, mission: Mission) -> World:
    assert mission.team
    options = table.model_dump(exclude={"map"}, exclude_none=True)
    options |= mission.team.model_dump(include={"speed"}, exclude_none=True)
    content = mission.inputs()[table.map]
    with located(f"world.map: {table.map}"):
        text = decode(content)
        return read_graph(text, **options) if table.kind == "graph" else read_grid(movingai_grid(text), **options)
