"""The plant of Riley et al. 2021: the shield under reckless learners, and synthesis."""

import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

import amarl
from amarl.learning.learner import successes, train
from amarl.methods.settings import RILEY
from amarl.methods.timed import make_learners
from amarl.mission import resolve
from amarl.synthesis.timed.choice import Options
from amarl.synthesis.timed.prism import write_prism
from benchmarks.common import EXAMPLES, command, example, timed

QUERY = 'multi(R{"battery"}min=? [ F "ended" ], P>=0.8 [ F "finished" ], R{"risk"}<=0.2 [ F "ended" ])'


def spent(options, learners, cost):
    """[episode, robot]"""
    return np.concatenate([each.costs[:, :, list(options.problem.world.costs).index(cost)] for each in learners])


def reckless(options, is_malicious):
    settings = replace(RILEY, seeds=1, episodes=100_000, exploration=0.1 if is_malicious else 1)
    ((learner,),) = make_learners(options, options.best(), settings, 0)
    if is_malicious:
        learner.tables = learner.tables._replace(price=options.terms.gauges.cost[:, :2] @ [1.0, 200.0], idleness=0.0)
    seconds, episodes = train([learner]), learner.episodes
    steps = episodes["length"]
    return (
        f"most battery {spent(options, [learner], 'battery').max():g} of 65; longest {steps.max()} moves; "
        f"finished {successes(episodes).mean():.4f}; "
        f"mean risk {spent(options, [learner], 'risk').sum(axis=1).mean():.4f}; "
        f"{episodes['open_moves'].sum() / steps.sum():.1f} moves open; {steps.sum() / seconds / 1e6:.1f} M moves/s"
    )


def against_storm(problem):
    import stormpy

    stormpy.developer.set_log_level(stormpy.developer.LogLevel.ERR)

    def ours():
        options = Options.of(problem)
        return options, options.reserves(options.best(), patience=100), options.trade_offs()

    def theirs(path):
        program = stormpy.parse_prism_program(path)
        query = stormpy.parse_property(QUERY, program)
        return stormpy.model_checking(stormpy.build_model(program, query), query, environment=stormpy.Environment())

    seconds, (options, *_) = min((timed(ours) for _ in range(3)), key=lambda run: run[0])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plant.prism")
        path.write_text(write_prism(problem, options.terms, options.abstraction))
        storms = timed(theirs, path)[0]
    return f"{seconds:.2f} s against {storms:.1f} s: {storms / seconds:.0f}x"


def rows():
    problem = resolve(example("plant"))
    options = Options.of(problem)
    yield "100,000 episodes of a random learner", reckless(options, False)
    yield "100,000 of one paid for battery use and risk", reckless(options, True)
    runs = [amarl.run(example("plant"), seed).learning for seed in range(20)]
    learned, reference = ([run[each]["costs"]["battery"] for run in runs] for each in ("learned", "reference"))
    wins = sum(one < other for one, other in zip(learned, reference, strict=True))
    yield (
        "team's battery, 20 runs",
        f"learned {median(learned):g} (median), reference {reference[0]:g}; better in {wins}",
    )
    yield "moves open while learning", f"{median(run['open_moves'] for run in runs):.1f}"
    yield "synthesis with policies, against Storm's build and `multi` for a value", against_storm(problem)
    with tempfile.TemporaryDirectory() as folder:
        yield "`amarl run plant.toml`", f"{command('run', EXAMPLES / 'plant.toml', '--out', f'{folder}/run')[0]:.1f} s"
