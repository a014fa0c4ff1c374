"""The one door to the Storm model checker, which runs in a process of its own."""

from amarl.storm.client import check, version, warm_up, write_model
from amarl.storm.model import Answer, Model

__all__ = ["Answer", "Model", "check", "version", "warm_up", "write_model"]
