"""Where robots move: one array form, a reader for each format, and the labels that a team's places make true."""

from amarl.world.grid import SlipTo, read_grid
from amarl.world.label import COLLISION, Label
from amarl.world.model import Place, Timing, World
from amarl.world.polygon import in_polygon

__all__ = ["COLLISION", "Label", "Place", "SlipTo", "Timing", "World", "in_polygon", "read_grid"]
