"""On a ROS map robots have a size, so they can meet where `collision`, which is about places, does not hold."""

from itertools import combinations

import numpy as np
import shapely

from amarl.arrays import distinct_rows
from amarl.mission.maps import DEFAULT_RADIUS
from amarl.policy.team_model import TeamModel
from amarl.world import COLLISION, written


def unseen_contact(model: TeamModel) -> str | None:
    """A sentence about two robots whose bodies may meet in a state that has no `collision`, if there are such."""
    problem, world, team = model.problem, model.problem.world, model.problem.mission.team
    if not (team and world.timing and world.timing.polylines and model.travel and problem.mission.map_kind == "ros"):
        return None
    apart, waits = 2 * (team.radius or DEFAULT_RADIUS), world.motion.first_choice[1:].astype(np.int64) - 1
    is_judged = ~model.flags[COLLISION] & (model.places != world.timing.disabled).all(axis=1)
    # A robot that has just arrived counts as on its route too, since it may be the other's first moment there.
    moves = np.where(model.travel.route >= 0, model.travel.route, waits[model.places])[is_judged]
    ways = {move: world.timing.polylines[move] for move in np.unique(moves).tolist()}
    shapes = {move: shapely.LineString(way) if len(way) > 1 else shapely.Point(way[0]) for move, way in ways.items()}
    for one, other in combinations(range(len(problem.names)) if len(moves) else (), 2):
        for first, second in distinct_rows(moves[:, [one, other]])[0].tolist():
            if shapes[first].distance(shapes[second]) < apart - 1e-9:
                near = shapely.get_coordinates(shapely.shortest_line(shapes[first], shapes[second]))[0].round(2)
                return (
                    f"{problem.names[one]} and {problem.names[other]} "
                    f"may come within {apart:g} m of each other near {written(tuple(near.tolist()))}. "
                    "Give them goals in different parts of the map, or leave the avoiding to "
                    "their navigation."
                )
    return None
