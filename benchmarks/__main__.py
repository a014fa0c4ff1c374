import argparse
from importlib import import_module

GROUPS = [
    "commands",
    "maps",
    "logic",
    "learner",
    "plant",
    "auto",
    "extensions",
    "adapters",
]  # a command's peak memory counts this process's, so those go first

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"some of {', '.join(GROUPS)} (default: all)")
for group in parser.parse_args().groups or GROUPS:
    if group not in GROUPS:
        parser.error(f"there is no group {group!r}")
    print(f"\n## {group}\n\n| Measure | Result |\n|---|---|")
    for measure, result in import_module(f"benchmarks.{group}").rows():
        print(f"| {measure} | {result} |", flush=True)
