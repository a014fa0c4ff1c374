"""The outline of a PRISM program: what it declares, in which order and on which lines. Storm tells neither."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_TOKEN = re.compile(r'//[^\n]*|"[^"\n]*"|(?:\d*\.\d+|\d+)(?:[eE][-+]?\d+)?|\w+|<=>|=>|->|[<>!]=|\.\.|\S')
MODEL_TYPES = {"mdp": "mdp", "nondeterministic": "mdp", "dtmc": "dtmc", "probabilistic": "dtmc"}
OTHER_TYPES = {
    **dict.fromkeys(("ctmc", "stochastic"), "a continuous-time Markov chain (CTMC)"),
    "ctmdp": "a continuous-time MDP",
    "ma": "a Markov automaton",
    "pta": "a probabilistic timed automaton (PTA)",
    "pomdp": "a partially observable MDP (POMDP)",
    "popta": "a partially observable timed automaton (POPTA)",
    **dict.fromkeys(("smg", "csg", "tsg", "tptg"), "a stochastic game"),
    "lts": "a labelled transition system",
}
_CLOSERS = {";", "endmodule", "endrewards", "endinit", "endsystem"}


class Token(NamedTuple):
    text: str
    line: int


class Constant(NamedTuple):
    type: str
    line: int
    is_open: bool


@dataclass
class Module:
    variables: list[str] = field(default_factory=list)
    command_lines: list[int] = field(default_factory=list)


def tokenize(text: str) -> list[Token]:
    """Everything but the comments."""
    lines = enumerate(text.split("\n"), start=1)
    return [Token(word, number) for number, line in lines for word in _TOKEN.findall(line) if word[:2] != "//"]


def statements(tokens: list[Token]) -> Iterator[list[Token]]:
    """Splits after each semicolon and each end of a block, and after a model type or a module's heading."""
    start = 0
    for end, token in enumerate(tokens, start=1):
        following = tokens[end].text if end < len(tokens) else None
        is_type = end - start == 1 and (token.text in MODEL_TYPES or token.text in OTHER_TYPES) and following != ":"
        is_heading = end - start == 2 and tokens[start].text == "module" and following != "="
        if token.text in _CLOSERS or is_type or is_heading or following is None:
            yield tokens[start:end]
            start = end


class Source:
    """What is malformed is passed over here, for Storm to refuse."""

    def __init__(self, text: str) -> None:
        self.statements = list(statements(tokenize(text)))
        self.types: list[Token] = []
        self.constants: dict[str, Constant] = {}
        self.formulas: list[str] = []
        self.labels: list[str] = []
        self.rewards: list[str] = []
        self.globals = self._module = Module()
        self.modules: dict[str, Module] = {}
        self._copies: dict[str, tuple[str, dict[str, str]]] = {}
        for statement in self.statements:
            self._note([token.text for token in statement], statement[0].line)
        for name, (original, renaming) in self._copies.items():
            module = self.modules.get(original, Module())
            self.modules[name] = Module([renaming.get(each, each) for each in module.variables], module.command_lines)

    @property
    def variables(self) -> list[str]:
        """In PRISM's order: the globals, and then module by module."""
        return [name for module in (self.globals, *self.modules.values()) for name in module.variables]

    @property
    def identifiers(self) -> list[str]:
        return [*self.variables, *self.formulas, *self.constants]

    def _note(self, words: list[str], line: int) -> None:
        match words:
            case [word] if word in MODEL_TYPES or word in OTHER_TYPES:
                self.types.append(Token(word, line))
            case ["const", "int" | "double" | "bool" as kind, name, following, *_]:
                self.constants[name] = Constant(kind, line, following == ";")
            case ["const", name, following, *_]:
                self.constants[name] = Constant("int", line, following == ";")
            case ["formula", name, *_]:
                self.formulas.append(name)
            case ["label", name, *_]:
                self.labels.append(name.strip('"'))
            case ["rewards", name, *_]:
                self.rewards.append(name.strip('"') if name[0] == '"' else f"reward{len(self.rewards) + 1}")
            case ["global", name, *_]:
                self.globals.variables.append(name)
            case ["module", name, "=", original, "[", *renaming]:
                self.modules[name] = Module()
                self._copies[name] = original, dict(zip(renaming[::4], renaming[2::4], strict=False))
            case ["module", name]:
                self.modules[name] = self._module = Module()
            case [name, ":", "[" | "bool" | "int", *_]:
                self._module.variables.append(name)
            case ["[", *_] if "->" in words:
                self._module.command_lines.append(line)
