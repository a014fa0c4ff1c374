"""Where robots move: one array form, a reader for each format, and the labels that a team's places make true."""

from amarl.world.grid import SlipTo, read_grid
from amarl.world.label import COLLISION, Label
from amarl.world.model import Place, Timing, World
from amarl.world.polygon import in_polygon
from amarl.world.prism import prism_world
from amarl.world.routes import DISABLED, OWN_COSTS, Hazard, Passage, Route, read_routes

__all__ = [
    "COLLISION",
    "DISABLED",
    "OWN_COSTS",
    "Hazard",
    "Label",
    "Passage",
    "Place",
    "Route",
    "SlipTo",
    "Timing",
    "World",
    "in_polygon",
    "prism_world",
    "read_grid",
    "read_routes",
]
