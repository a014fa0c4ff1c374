"""A method is a row of settings, which the mission's `[learn]` table overrides."""

from dataclasses import dataclass, replace
from typing import Literal

from amarl.errors import LimitError
from amarl.learning.learner import Schedule
from amarl.mission import Learn

MAX_EPISODES = 20_000_000
"""Over all seeds, as each one's record is kept."""


@dataclass(frozen=True)
class Settings(Schedule):
    method: str
    shield: bool
    seeds: int
    memory: Literal["set", "counter"]


# Terashima et al. 2024, section 4. The paper gives no exploration schedule; ours is its learning rate's.
_PUBLISHED = Settings(
    episodes=3000,
    steps=2000,
    discount=0.99,
    learning_rate=1.0,
    learning_rate_decay=0.5,
    exploration=1.0,
    exploration_decay=0.5,
    method="distributed",
    shield=False,
    seeds=1,
    memory="set",
)
_AUTO = replace(_PUBLISHED, discount=0.9, shield=True, seeds=8)
_MOST_SETS_IN_ANY_ORDER = 6


def settings_for(learn: Learn, accepting_sets: int) -> Settings:
    defaults = _AUTO if learn.method == "auto" else _PUBLISHED
    if learn.method == "auto" and accepting_sets > _MOST_SETS_IN_ANY_ORDER:
        defaults = replace(defaults, memory="counter")
    settings = replace(defaults, **learn.model_dump(exclude_none=True))
    if settings.seeds * settings.episodes > MAX_EPISODES:
        raise LimitError(f"learn: seeds x episodes is more than the limit of {MAX_EPISODES:,}. Use fewer of either.")
    return settings
