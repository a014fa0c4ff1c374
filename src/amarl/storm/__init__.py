"""The one door to the Storm model checker, which runs in a process of its own."""

from amarl.storm.client import check, version, warm_up, write_model
from amarl.storm.explored import Explored
from amarl.storm.model import Answer, Model
from amarl.storm.program import ExpressionError, read_program

__all__ = [
    "Answer",
    "Explored",
    "ExpressionError",
    "Model",
    "check",
    "read_program",
    "version",
    "warm_up",
    "write_model",
]
