"""Rewrites a PRISM program so that Storm reads it as PRISM would. Each token stays on its line, for Storm's errors."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from amarl.errors import InputError, suggestion
from amarl.storm.source import MODEL_TYPES, OTHER_TYPES, Source, Token

_BOUNDARIES = {"=>", "?", ":", ";", ",", "->", "..", "init", "endinit"}
"""With brackets, these end an operand of `<=>`."""
_DEPTH = {"(": 1, "[": 1, ")": -1, "]": -1}
_FITTING = {"int": ((int,), "a whole number"), "double": ((int, float), "a number"), "bool": ((bool,), "true or false")}


def for_storm(source: Source, constants: Mapping[str, float]) -> str:
    """The program's text, with a model type, a value for each open constant and a name for each reward structure."""
    _check_constants(source, constants)
    tokens = [Token(_model_type(source), 1)]
    # PRISM takes constants for the properties along with the model's own.
    tokens += (Token(_declaration(name, constants[name]), 1) for name in constants if name not in source.constants)
    reward_names = iter(source.rewards)
    for statement in source.statements:
        match [token.text for token in statement]:
            case [word] if word in MODEL_TYPES:
                continue
            case ["const", *_, name, ";"] as words if "=" not in words and name in constants:
                statement = [*statement[:-1], Token(f"= {str(constants[name]).lower()};", statement[-1].line)]
            case ["rewards", name, *_]:
                items = statement[2 if name[0] == '"' else 1 :]
                filler = " true : 0;" if len(items) == 1 else ""  # Storm refuses an empty structure
                statement = [Token(f'rewards "{next(reward_names)}"{filler}', statement[0].line), *items]
        tokens += _rewritten(statement)
    lines = {line: " ".join(each.text for each in group) for line, group in groupby(tokens, lambda token: token.line)}
    return "".join(f"{lines.get(line, '')}\n" for line in range(1, tokens[-1].line + 1))


def _declaration(name: str, value: float) -> str:
    return f"const {'double' if isinstance(value, float) else type(value).__name__} {name} = {str(value).lower()};"


def _model_type(source: Source) -> str:
    if not source.modules:
        raise InputError("It has no module. Give the path of a model in the PRISM language.")
    for word, line in source.types:
        if word in OTHER_TYPES:
            raise InputError(f"Line {line}: it is {OTHER_TYPES[word]}, which is not supported. Use an mdp or a dtmc.")
    if len(source.types) > 1:
        raise InputError(f"Line {source.types[1].line}: this is a second model type. Keep one.")
    return MODEL_TYPES[source.types[0].text] if source.types else "mdp"


def _check_constants(source: Source, given: Mapping[str, float]) -> None:
    for name, value in given.items():
        if not (constant := source.constants.get(name)):
            # A misspelt constant leaves the right one open, so only names that are as good as taken need refusing.
            if (
                not name.isidentifier()
                or name in source.identifiers
                or name.lower() in map(str.lower, source.constants)
            ):
                raise InputError(f"It has no constant {name!r} to set. {suggestion(name, source.constants)}")
            continue
        if not constant.is_open:
            raise InputError(f"Line {constant.line}: {name} has a value already. Remove it there or from 'constants'.")
        types, description = _FITTING[constant.type]
        if type(value) not in types:
            raise InputError(f"Line {constant.line}: {name} is of type {constant.type}. Set it to {description}.")
    if missing := [name for name, constant in source.constants.items() if constant.is_open and name not in given]:
        raise InputError(
            f"Line {source.constants[missing[0]].line}: no value is given for {', '.join(missing)}. "
            f"Add constants = {{ {', '.join(f'{name} = ...' for name in missing)} }} to [world]."
        )


def _rewritten(statement: list[Token]) -> Iterator[Token]:
    """Storm has no `<=>`, binds `!` tighter than `=`, and truncates a quotient that is assigned to an integer."""
    words = [token.text for token in statement]
    spelt = list(words)
    # The "=" of a definition is no comparison.
    floor = words.index("=") + 1 if words[0] in ("const", "formula", "label") and "=" in words else 0
    for at, word in enumerate(words):
        if word == "!":
            spelt[at] += "("
            spelt[_operand_end(words, at, 1, {"&", "|", "<=>"})] += ")"
        elif word == "<=>":
            spelt[at] = ") = ("
            spelt[_operand_end(words, at, 1, {"<=>"})] += "))"
            first = max(_operand_end(words, at, -1, set()), floor)
            spelt[first] = "((" + spelt[first]
        elif word == "/" and words[0] != "const":  # a constant's value is checked instead, since M/2 may be whole
            spelt[at] = "* 1.0 /"
    return (Token(text, token.line) for text, token in zip(spelt, statement, strict=True))


def _operand_end(words: list[str], at: int, step: int, looser: set[str]) -> int:
    """The position of the farthest word of the operand on one side of an operator."""
    depth = 0
    while 0 <= at + step < len(words):
        word = words[at + step]
        depth += _DEPTH.get(word, 0) * step
        opens_guard = word == "]" and step < 0
        opens_update = word == "=" and words[at + step - 1] == "'"
        ends = word in _BOUNDARIES or word in looser or opens_update or '"' in word
        if depth < 0 or opens_guard or (depth == 0 and ends):
            break
        at += step
    return at
