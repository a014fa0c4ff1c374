import os
import shutil
import subprocess
import sys
from pathlib import Path

import amarl

SCRIPT = "from amarl.outer import answer; print(answer(), sum(answer.stats.cache_hits.values()))"
HEAD = "from amarl.compiled import inline, kernel\n"


def test_a_kernel_is_cached_until_a_helper_in_another_file_changes(tmp_path):
    package = shutil.copytree(
        Path(amarl.__file__).parent, tmp_path / "amarl", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "outer.py").write_text(f"{HEAD}from amarl.inner import number\n@kernel\ndef answer(): return number()")
    printed = []
    for number in (1, 1, 22):
        (package / "inner.py").write_text(f"{HEAD}@inline\ndef number(): return {number}")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        printed.append(
            subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True).stdout
        )
    assert printed == ["1 0\n", "1 1\n", "22 0\n"]
