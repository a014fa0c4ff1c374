import numpy as np
import pytest

from amarl.errors import InputError
from amarl.world import in_polygon

POINTS = np.array([(x, y) for y in range(5) for x in range(5)])


def picture(corners):
    return " ".join("".join(".x"[int(cell)] for cell in row) for row in in_polygon(POINTS, corners).reshape(5, 5))


@pytest.mark.parametrize(
    ("corners", "expected"),
    [
        ([(1, 0), (3, 0), (3, 1), (1, 1)], ".xxx. .xxx. ..... ..... ....."),
        ([(2, 0), (4, 2), (2, 4), (0, 2)], "..x.. .xxx. xxxxx .xxx. ..x.."),
        ([(0, 0), (2, 2), (4, 0), (4, 3), (0, 3)], "x...x xx.xx xxxxx xxxxx ....."),
        ([(0, 0), (2, 0), (0, 2), (0, 0)], "xxx.. xx... x.... ..... ....."),
        ([(0.5, 0.5), (2.5, 0.5), (2.5, 1.5), (0.5, 1.5)], "..... .xx.. ..... ..... ....."),
        ([(0, 0), (2, 1), (4, 2)], "x.... ..x.. ....x ..... ....."),
        ([(0.1, 1.9), (1.9, 0.1), (1.9, 1.9)], "..... .x... ..... ..... ....."),
        ([(-1e30, -1e30), (1e30, 1e30), (1e30, -1e30)], "xxxxx .xxxx ..xxx ...xx ....x"),
        ([(1e-20, 0), (1, 0), (1, 1), (1e-20, 1)], ".x... .x... ..... ..... ....."),
        ([(7, 7), (9, 7), (9, 9)], "..... ..... ..... ..... ....."),
    ],
    ids=["box", "diamond", "notch", "closed", "halves", "line", "tenths", "huge", "tiny", "outside"],
)
def test_a_polygon_covers_its_inside_and_exactly_its_border(corners, expected):
    assert picture(corners) == expected
    assert picture(corners[::-1]) == expected


def test_corners_out_of_order_are_refused():
    with pytest.raises(InputError, match="corners 1 and 3"):
        picture([(0, 0), (3, 0), (0, 3), (3, 3)])
