import shutil

import pytest

from amarl.errors import InputError, LimitError
from amarl.mission import Mission, read_mission, resolve, save_mission

CLEAN = '''[world]
grid = """
a.#
..b
"""
[team]
start = [[1, 1]]
[require.patrol]
hoa = "patrol.hoa"
at_least = 0.5
'''


@pytest.fixture
def file(tmp_path, hoa):
    folder = tmp_path / "Étage 2"
    folder.mkdir()
    (folder / "patrol.hoa").write_bytes(hoa)
    (folder / "rounds.toml").write_text(CLEAN)
    return folder / "rounds.toml"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", "\n    "),
    ],
    ids=["clean", "byte-order mark", "CRLF", "trailing spaces", "blank lines", "indented"],
)
def test_files_as_people_save_them(file, resave):
    for each in file.parent.iterdir():
        each.write_bytes(resave(each.read_text()).encode())
    problem = resolve(read_mission(file))
    assert problem.world.places == ((0, 0), (1, 0), (0, 1), (1, 1), (2, 1))
    assert problem.start == (3,)
    (patrol,) = problem.requirements
    assert (list(patrol.automaton.propositions), patrol.file, patrol.bound.threshold) == (["a"], "patrol.hoa", 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "world: It is missing"),
        (b"[world]\nslip = 0,1", "not valid TOML.* line 2"),
        (b"[world]\nslip = " + b"1" * 5000, "not valid TOML"),
        (b"[world]\n# caf\xe9", "Line 2 is not UTF-8"),
        (CLEAN.encode("utf-16"), "Line 1 is not UTF-8"),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "nested too deeply"),
        (b"[world.grid" + b".a" * 2000 + b"]", "world.grid: It must be text"),
        (CLEAN.replace("patrol.hoa", "lost.hoa").encode(), "require.patrol.hoa: lost.hoa: There is no file"),
        (CLEAN.replace("patrol.hoa", "rounds.toml").encode(), "require.patrol.hoa: rounds.toml: "),
        (CLEAN.replace("a.#", "A.#").encode(), "patrol.hoa: Its proposition 'a' is not a label. Did you mean 'A'"),
        (CLEAN.replace("[[1, 1]]", "[[2, 0]]").encode(), r"team.start\[0\]: \[2, 0\] is a wall"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_the_file(file, content, message):
    file.write_bytes(content)
    with pytest.raises(InputError, match=message) as caught:
        resolve(read_mission(file))
    assert str(caught.value).startswith(f"{file}: ")


def test_the_path_must_be_a_file_of_a_sensible_size(file, monkeypatch):
    with pytest.raises(InputError, match="There is no file"):
        read_mission(file.with_name("lost.toml"))
    with pytest.raises(InputError, match="It is a folder"):
        read_mission(file.parent)
    monkeypatch.setattr("amarl.mission.files.MAX_FILE_BYTES", 10)
    with pytest.raises(LimitError, match="larger than the limit"):
        read_mission(file)


def test_a_saved_mission_reads_back_the_same_and_shows_its_grid(tables, tmp_path):
    labels = {"dock": [[0, 1]], "süd 1": {"polygon": [[0, 0.5], [4, 0.5], [4, 1]], "robots": ["bo"], "count": "all"}}
    mission = Mission(**tables, labels=labels, reward={"dock": 0.1}, learn={"shield": False})
    save_mission(mission, tmp_path)
    assert read_mission(tmp_path / "mission.toml") == mission
    assert "\na..#b\n.....\n" in (tmp_path / "mission.toml").read_text(encoding="utf-8")


def test_the_saved_inputs_are_those_that_were_read(file, hoa, tmp_path):
    mission = read_mission(file)
    shutil.rmtree(file.parent)
    save_mission(mission.with_settings({"world.slip": 0.25}), tmp_path / "run")
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert (moved / "inputs/patrol.hoa").read_bytes() == hoa
    problem = resolve(read_mission(moved / "mission.toml"))
    assert (problem.mission.world.slip, problem.requirements[0].file) == (0.25, "inputs/patrol.hoa")


def test_a_mission_built_in_code_reads_from_the_current_folder_once(tables, file, hoa, tmp_path, monkeypatch):
    monkeypatch.chdir(file.parent)
    mission = Mission(**tables | {"require": {"patrol": {"hoa": "patrol.hoa"}}})
    monkeypatch.chdir(tmp_path)
    resolve(mission)
    file.with_name("patrol.hoa").write_text("changed")
    save_mission(mission, "run")
    assert (tmp_path / "run/inputs/patrol.hoa").read_bytes() == hoa


def test_inputs_with_one_name_are_kept_apart(file, hoa, tmp_path):
    other = hoa.replace(b'"a"', b'"b"')
    (tmp_path / "Patrol.hoa").write_bytes(other)
    save_mission(read_mission(file).with_settings({"require.other.hoa": "../Patrol.hoa"}), tmp_path / "run")
    saved = read_mission(tmp_path / "run/mission.toml")
    assert saved.inputs() == {"inputs/patrol.hoa": hoa, "inputs/2-Patrol.hoa": other}
