"""The best mixture of policies under bounds, by column generation (Dantzig and Wolfe 1960)."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from amarl.arrays import Floats
from amarl.errors import LimitError

Candidate = TypeVar("Candidate")
LEEWAY = 4e-7
"""A mixture that misses its bounds by no more than this is taken, as the certificate's tolerance covers it."""
STRICTLY = 2e-6
"""The margin by which a strict bound is to be passed."""
_MOST_COLUMNS = 300


class Mixture(NamedTuple, Generic[Candidate]):
    chances: Floats
    candidates: Sequence[Candidate]
    scores: Floats
    """[candidate, objective]"""

    @property
    def mean(self) -> Floats:
        return np.asarray(self.chances @ self.scores)


def best_mixture(
    best_for: Callable[[Floats], tuple[Candidate, Floats]], needed: Floats, query: int | None
) -> Mixture[Candidate] | None:
    """A mixture whose mean score is at least `needed`, and highest in one objective. A single candidate if one will do.

    `best_for` gives the candidate with the highest weighted sum of scores, and its scores. Objectives without a bound
    need -inf. None means that no mixture meets the bounds.
    """
    is_bounded = np.isfinite(needed)
    aim = np.zeros(len(needed)) if query is None else np.eye(len(needed))[query]
    first, scores = best_for(1.0 * is_bounded if query is None else aim)
    columns = _Columns(best_for, [first], scores[None, :], is_bounded)
    if (scores >= needed - 1e-12).all():
        return columns.alone(0)
    chances, margin = columns.optimise(needed, None)
    if margin < -LEEWAY:
        return None
    needed = needed + min(margin, 0)
    if query is not None:
        chances, _ = columns.optimise(needed - 1e-12, aim)
    goodness = np.where((columns.scores >= needed - 1e-9).all(axis=1), columns.scores @ aim, -np.inf)
    if goodness.max() >= chances @ columns.scores[: len(chances)] @ aim - 1e-9:
        return columns.alone(int(goodness.argmax()))
    used = np.flatnonzero(chances > 1e-12)
    return Mixture(
        chances[used] / chances[used].sum(), [columns.candidates[each] for each in used], columns.scores[used]
    )


class _Columns(Generic[Candidate]):
    def __init__(
        self,
        best_for: Callable[[Floats], tuple[Candidate, Floats]],
        candidates: list[Candidate],
        scores: Floats,
        is_bounded: np.ndarray,
    ) -> None:
        self.best_for, self.candidates, self.scores, self.is_bounded = best_for, candidates, scores, is_bounded

    def alone(self, number: int) -> Mixture[Candidate]:
        return Mixture(np.ones(1), [self.candidates[number]], self.scores[[number]])

    def optimise(self, needed: Floats, aim: Floats | None) -> tuple[Floats, float]:
        """The chances that do best by `aim` within the bounds, or else that clear them by the widest margin."""
        while True:
            chances, optimum, prices = self._mix(needed[self.is_bounded], aim)
            weights = np.zeros(len(needed)) if aim is None else aim.copy()
            weights[self.is_bounded] += prices
            candidate, scores = self.best_for(weights)
            best_known = (self.scores @ weights).max()
            if scores @ weights <= best_known + 1e-11 * (1 + abs(best_known)):
                return chances, optimum
            if len(self.candidates) == _MOST_COLUMNS:
                raise LimitError(f"The best mixture was not found among {_MOST_COLUMNS} policies. Use fewer bounds.")
            self.candidates.append(candidate)
            self.scores = np.vstack((self.scores, scores))

    def _mix(self, needed: Floats, aim: Floats | None) -> tuple[Floats, float, Floats]:
        """The linear program over the known candidates. Its last variable is the margin."""
        from scipy.optimize import linprog  # slow to import, and most missions need no mixture

        count = len(self.scores)
        solved = linprog(
            -(np.append(np.zeros(count), 1) if aim is None else np.append(self.scores @ aim, 0)),
            A_ub=np.column_stack((-self.scores[:, self.is_bounded].T, np.ones(len(needed)))),
            b_ub=-needed,
            A_eq=[np.append(np.ones(count), 0)],
            b_eq=[1],
            bounds=[(0, None)] * count + [(None, None) if aim is None else (0, 0)],
            options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
        )
        if not solved.success:
            raise LimitError(f"The bounds are too far apart in size to be solved together ({solved.message}).")
        return np.maximum(solved.x[:-1], 0), -solved.fun, np.maximum(-solved.ineqlin.marginals, 0)
