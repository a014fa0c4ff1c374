"""A policy on disk: its structure as JSON, and its arrays in a NumPy archive. Reading it runs no code from it."""

import json
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from amarl.compiled.index import Index
from amarl.errors import InputError
from amarl.mdp.model import Mdp
from amarl.policy.aggregator import Aggregator
from amarl.policy.controller import Controller
from amarl.policy.crew import Crew
from amarl.policy.deployed import Chart, Component, Policy
from amarl.policy.itinerary import Itinerary
from amarl.policy.labels import LabelReader
from amarl.policy.shield import JointShield, OwnShield
from amarl.policy.supervisor import Supervisor
from amarl.policy.tables import JointTables, OwnTables
from amarl.policy.validation import check_keys, check_policy

FILES = STRUCTURE, ARRAYS = "policy.json", "policy.npz"

# The names of these classes and of their fields are part of the run folder's format.
_PARTS: dict[str, Any] = {
    part.__name__: part
    for part in (
        Aggregator,
        Chart,
        Component,
        Controller,
        Crew,
        Itinerary,
        JointShield,
        JointTables,
        LabelReader,
        Mdp,
        OwnShield,
        OwnTables,
        Supervisor,
    )
}


def write_policy(policy: Policy, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def encode(value: Any, path: str) -> Any:
        if isinstance(value, Index):
            return {"index": encode(value.keys[: value.size()], path)}
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if type(value).__name__ in _PARTS:
            fields = (value.trimmed() if isinstance(value, JointTables) else value)._asdict()
            return {"part": type(value).__name__} | {
                name: encode(each, f"{path}.{name}") for name, each in fields.items()
            }
        if isinstance(value, tuple) and value and type(value[0]).__name__ in _PARTS:
            return [encode(each, f"{path}.{number}") for number, each in enumerate(value)]
        return value

    structure = {name: encode(getattr(policy, name), name) for name in ("robots", "chart", "components")}
    (folder / STRUCTURE).write_text(json.dumps(structure), encoding="utf-8")
    # As `np.savez_compressed` does, whose level of compression takes as long as synthesis.
    with ZipFile(folder / ARRAYS, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for path, array in arrays.items():
            with archive.open(f"{path}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def read_policy(folder: Path) -> Policy:
    try:
        policy = _decoded(folder)
    except MemoryError:
        raise
    except Exception as error:  # json, zipfile, zlib and NumPy each have several of their own
        raise _damaged(folder, f"they can't be read ({type(error).__name__}: {str(error)[:100]})") from None
    try:
        check_policy(policy)
    except InputError as error:
        raise _damaged(folder, str(error)) from None
    return policy


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(
        f"{folder / STRUCTURE} and {ARRAYS} are not a policy that amarl wrote: {cause}. Restore them, or run again."
    )


def _decoded(folder: Path) -> Policy:
    def decode(value: Any) -> Any:
        match value:
            case {"index": array}:
                check_keys(keys := decode(array))
                return Index.of(keys)
            case {"array": path}:
                return arrays[path]
            case {"part": part, **fields}:
                return _PARTS[part](**{str(name): decode(each) for name, each in fields.items()})
            case list():
                return tuple(map(decode, value))
        return value

    with (folder / ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return Policy(**{name: decode(value) for name, value in json.loads((folder / STRUCTURE).read_bytes()).items()})
