"""Reads a PRISM program through Storm, and turns what Storm objects to into an error that names the line."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from amarl.arrays import Bools
from amarl.errors import CheckerError, InputError, suggestion
from amarl.storm.client import call
from amarl.storm.dialect import for_storm
from amarl.storm.explored import REAL_DIVISION, Explored, Refusal
from amarl.storm.source import Source

SECONDS = 120

_EXPRESSION = "amarl_expression_"
_PLACE = re.compile(r"(?:Parsing error at (\d+):\d+|Error in the model, line (\d+)):\s*")
_REPAIRS = {
    "sum": "Make them sum to 1; write a third as 1/3.",
    "evaluates to": "Keep each probability between 0 and 1.",
    "out-of-bounds": "Strengthen the guard, or widen the variable's range.",
    "'rational'": REAL_DIVISION,
    "single initial state": "Check that each initial value is in its variable's range.",
    "system compositions": "Remove the system block, and synchronise the modules by their action labels.",
    "expecting": "Check the syntax, the names and the types, there and just before.",
}


class ExpressionError(InputError):
    """A fault in a state expression, and not in the program."""

    def __init__(self, expression: str, cause: str) -> None:
        super().__init__(cause)
        self.expression = expression


def read_program(
    text: str, constants: Mapping[str, float], expressions: Sequence[str] = ()
) -> tuple[Explored, dict[str, Bools]]:
    """The program's model, and the states in which each of the expressions holds."""
    text = re.sub(r"\r\n?", "\n", text)
    source = Source(text)
    for expression in expressions if source.modules else ():
        _check_names(expression, [*source.identifiers, *constants], source.labels)
    # As labels, one a line after the program's last, the expressions are evaluated in the one exploration.
    labels = "".join(f'\nlabel "{_EXPRESSION}{number}" = {each};' for number, each in enumerate(expressions))
    model = _explore(text + labels, constants)
    if isinstance(model, Refusal):
        lines, cause = _lines_and_cause(model, source)
        if faulty := dict(enumerate(expressions, start=text.count("\n") + 2)).get(max(lines, default=0)):
            read_program(text, constants)  # a program that is cut short fails on the lines after its end too
            repair = "Compare numbers, as in x=1, and join only conditions with & and |."
            raise ExpressionError(faulty, f"{faulty!r} is not a condition on a state. {repair}")
        raise InputError(f"Line {' or '.join(map(str, lines[:5]))}: {cause}" if lines else cause)
    holds = {each: model.labels.pop(f"{_EXPRESSION}{number}") for number, each in enumerate(expressions)}
    model = model._replace(rewards={name: model.rewards[name] for name in source.rewards})
    _reward_deadlocks(model, text, constants)
    _check_values(model)
    return model, holds


def _explore(text: str, constants: Mapping[str, float]) -> Explored | Refusal:
    source = Source(text)
    try:
        model: Explored | Refusal = call("explore", for_storm(source, constants), source.variables, seconds=SECONDS)
    except CheckerError as error:
        cause = str(error).partition(". ")[0].rstrip(".")
        raise InputError(f"{cause}. Check the model for a division by zero, and that it is not too large.") from None
    return model


def _reward_deadlocks(model: Explored, text: str, constants: Mapping[str, float]) -> None:
    """PRISM gives a deadlock its state reward, and Storm gives it none unless it has a command.

    A loop in every state finds no new state, so the states keep their numbers.
    """
    stuck = model.labels["deadlock"]
    if model.rewards and stuck.any():
        looped = _explore(f"{text}\nmodule amarl_loop [amarl_loop] true -> true; endmodule", constants)
        if isinstance(looped, Refusal):
            raise InputError(looped.cause)
        for name, reward in model.rewards.items():
            reward[model.mdp.first_choice[:-1][stuck]] = looped.rewards[name][looped.mdp.first_choice[:-1][stuck]]


def _check_names(expression: str, known: Sequence[str], labels: Sequence[str]) -> None:
    for name in re.findall(r"\b[^\W\d]\w*\b(?!\s*\()", expression):
        if name not in known and name not in ("true", "false"):
            repair = f'Write the label in quotes: "{name}".' if name in labels else suggestion(name, known)
            raise ExpressionError(expression, f"The model has no variable, formula or constant {name!r}. {repair}")


def _check_values(model: Explored) -> None:
    if not model.variables:
        raise InputError("It has no variable. Declare one in a module.")
    for name, reward in model.rewards.items():
        if not np.isfinite(reward).all():
            raise InputError(f"The reward {name!r} is not finite in some state. Check it for a division by zero.")


def _lines_and_cause(refusal: Refusal, source: Source) -> tuple[list[int], str]:
    cause, is_storms = re.subn(r"^\w+Exception: ", "", refusal.cause)
    lines = sorted({source.modules[module].command_lines[at] for module, at in refusal.commands})
    if refusal.constant:
        lines = [source.constants[refusal.constant].line]
    if place := _PLACE.match(cause):
        lines, cause = [int(place[1] or place[2])], cause[place.end() :].partition(", here:")[0]
    if is_storms:
        repair = next((repair for sign, repair in _REPAIRS.items() if sign in cause), "Correct the model.")
        cause = f"Storm reports: {' '.join(cause.split()).rstrip('.')}. {repair}"
    return lines, cause
