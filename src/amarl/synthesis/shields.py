"""Chooses the simplest shield that protects a mission."""

from functools import cached_property

from amarl.errors import LimitError
from amarl.mdp.product import Product, product
from amarl.mission import Probability, Problem
from amarl.policy.shield import OwnShield, Shield
from amarl.policy.team_model import TeamModel
from amarl.policy.unfold import Free, unfold
from amarl.synthesis.arena import automaton_for, is_sure
from amarl.synthesis.joint_shield import joint_shield
from amarl.synthesis.own_shield import ever_open, is_enough, open_shield, own_shield


class Synthesis:
    """What the model says about a mission. Each part is worked out when it is first needed."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.automaton = automaton_for([each for each in problem.requirements if isinstance(each, Probability)])
        self.must_be_sure = all(map(is_sure, problem.requirements))

    @cached_property
    def open_shield(self) -> OwnShield:
        return open_shield(self.problem, self.automaton)

    @cached_property
    def own_shield(self) -> OwnShield:
        return own_shield(self.problem, self.automaton)

    @cached_property
    def joint(self) -> tuple[TeamModel, Product] | None:
        """The team's joint model and its product with the automaton, unless they are too large."""
        free = Free.of(self.problem)
        if self.must_be_sure:
            free = Free(ever_open(self.own_shield, self.automaton, self.problem.world.motion))
        try:
            model = unfold(self.problem, free)
            return model, product(model.mdp, model.labels(self.automaton.propositions), self.automaton)
        except LimitError:
            return None

    def shield(self) -> Shield:
        if (self.must_be_sure and is_enough(self.own_shield, self.problem, self.automaton)) or not self.joint:
            return self.own_shield
        model, joined = self.joint
        return joint_shield(model, joined, joined.winning.choices, self.open_shield)

    def cannot_be_sure(self) -> bool:
        """Whether it is known that no policy meets all requirements with probability 1."""
        return self.automaton.good_for_mdps and self.joint is not None and not self.joint[1].winning.states[0]
