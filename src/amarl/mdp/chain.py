"""Where a Markov chain spends its time."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from amarl.arrays import Floats, Ints, totals
from amarl.compiled import kernel
from amarl.mdp.graph import bottom_components, state_graph
from amarl.mdp.model import Mdp

_DIRECT_UP_TO = 2000


def long_run_shares(chain: Mdp) -> tuple[Floats, Ints]:
    """The share of its time that a chain from state 0 spends in each state, and each state's recurrent class, or -1."""
    matrix = state_graph(chain)
    recurrent_class = bottom_components(matrix)
    recurrent = np.flatnonzero(recurrent_class >= 0)
    classes = recurrent_class[recurrent]
    reached: Floats = np.ones(1)
    if classes.max() > 0:
        arrivals = _flow(matrix, np.flatnonzero(recurrent_class < 0), 1.0 * (np.arange(chain.states) == 0))
        reached = totals(classes, arrivals[recurrent])
    shares = np.zeros(chain.states)
    shares[recurrent] = reached[classes] * _stationary(matrix[recurrent][:, recurrent], classes)
    return shares, recurrent_class


def solve(matrix: Any, constant: Floats) -> Floats:
    """The x for which x = matrix @ x + constant, where the matrix's powers tend to 0."""
    system = sparse.csr_array(sparse.eye_array(len(constant)) - matrix)
    if len(constant) > _DIRECT_UP_TO:
        # Factorising a team's chain fills it in. States are numbered as runs meet them, so one sweep carries far.
        def sweep(residual: Floats) -> Floats:
            result = np.zeros(len(residual))
            _gauss_seidel(system.indptr.astype(np.int64), columns, system.data, residual.ravel(), result)
            return result

        columns = system.indices.astype(np.uint32)
        sweeps = linalg.LinearOperator(system.shape, sweep, dtype=np.float64)
        solution, failed = linalg.bicgstab(system, constant, rtol=1e-13, maxiter=500, M=sweeps)
        if not failed and np.allclose(system @ solution, constant, rtol=0, atol=1e-11 * abs(solution).max()):
            return np.asarray(solution)
    return np.atleast_1d(linalg.spsolve(system.tocsc(), constant)) if len(constant) else constant


def _flow(matrix: Any, through: Ints, source: Floats) -> Floats:
    """How much arrives at each state, if `source` is put in and only the states `through` pass it on."""
    rows = matrix[through]
    return np.asarray(source + solve(rows[:, through].T, source[through]) @ rows)


def _stationary(matrix: Any, classes: Ints) -> Floats:
    """Each closed class's stationary distribution, from the visits to each state between two visits to a busy one."""
    busy = np.ones(len(classes))
    for _ in range(30):
        busy += busy @ matrix
    order = np.lexsort((-busy, classes))
    is_hub = np.zeros(len(classes), np.bool_)
    is_hub[order[np.unique(classes[order], return_index=True)[1]]] = True
    visits = _flow(matrix, np.flatnonzero(~is_hub), (1.0 * is_hub) @ matrix)
    return np.asarray(visits / totals(classes, visits)[classes])


@kernel
def _gauss_seidel(first: Ints, columns: Ints, entries: Floats, constant: Floats, result: Floats) -> None:
    """One sweep forwards and one back."""
    size = len(result)
    for turn in range(2 * size):
        row = turn if turn < size else 2 * size - 1 - turn
        rest, diagonal = constant[row], 1.0
        for entry in range(first[row], first[row + 1]):
            if columns[entry] == row:
                diagonal = entries[entry]
            else:
                rest -= entries[entry] * result[columns[entry]]
        result[row] = rest / diagonal
