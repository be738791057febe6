"""The search: a population of placements that are refined, crossed and thinned out."""

import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from random import Random

from ._budget import Budget
from ._founders import Cycles, Job, founders, rank
from ._loops import Cycle, Solution
from ._mt_kahypar import MtKahypar, processors
from ._starts import Starts
from ._task import Task

# Shares of the budget: until when members are founded, and when two are left.
_FOUNDING, _THINNING = 0.3, 0.85
_PATIENCE = 0.7  # With a run of Mt-KaHyPar that has begun.
_MOST_MEMBERS = 64
_CROSSING = 0.6
_AT_ONCE = 4  # Without a deadline. It affects the result, so it can't follow the processors.
_LEAST_WORK = 5000  # Starting a cycle takes as long, which is most of a tiny design's time.
_PINS_AT_ONCE = 8_000_000  # Each cycle takes memory for the whole design.


@dataclass(eq=False)
class _Member:
    solution: Solution


def evolve(task: Task, budget: Budget, seed: int) -> Solution:
    """The best that it finds, which may be illegal."""
    at_once = _AT_ONCE if budget.deadline is None else processors()
    at_once = min(at_once, max(_PINS_AT_ONCE // (len(task.pins) + 1), 2))
    task.problem.resume()
    with (
        closing(MtKahypar(budget.time_at(_PATIENCE))) as library,
        ThreadPoolExecutor(min(at_once, processors()), "isof-partition") as pool,
    ):
        try:
            return _Population(task, budget, Starts(task, library), seed).run(pool, at_once)
        finally:
            task.problem.abandon()


class _Population:
    def __init__(self, task: Task, budget: Budget, starts: Starts, seed: int) -> None:
        self._problem, self._budget, self._random = task.problem, budget, Random(seed)
        self._cycles = Cycles(task, budget, self._random)
        self._founders = founders(task, budget, starts, self._cycles, self._random)
        self._founded = 0
        self._cycle_seconds = 0.0
        self._members: list[_Member] = []  # The best first.

    def run(self, pool: ThreadPoolExecutor, at_once: int) -> Solution:
        budget = self._budget
        running: dict[Future[Solution], _Member | None] = {}
        while True:
            while len(running) < at_once and self._has_job(is_idle=not running):
                parent, job = self._next_job()
                running[pool.submit(job)] = parent
            if not running:
                return self._members[0].solution
            # Taken in order, the results don't depend on which thread is quicker.
            awaited = list(running)[: 1 if budget.deadline is None else None]
            done = wait(awaited, budget.seconds_left, FIRST_COMPLETED).done
            if not done:
                if self._members and not self._members[0].solution.violation:
                    return self._members[0].solution
                self._problem.hurry()
                done = wait(awaited, None, FIRST_COMPLETED).done
            for future in done:
                self._admit(future.result(), running.pop(future))

    def _has_job(self, is_idle: bool) -> bool:
        if not self._members:
            return is_idle or self._budget.spent < _FOUNDING
        return self._budget.spent < 1 and rank(self._members[0].solution) > (0, 0)

    def _next_job(self) -> tuple[_Member | None, Job]:
        members, spent = self._members, self._budget.spent
        if not members or spent < _FOUNDING:
            self._founded += 1
            return None, next(self._founders)
        thinned = min((spent - _FOUNDING) / (_THINNING - _FOUNDING), 1)
        del members[max(round(min(self._founded, _MOST_MEMBERS) ** (1 - thinned)), 2) :]
        parent = min(self._random.choices(members, k=2), key=members.index)
        others = [each.solution for each in members if each is not parent]
        is_crossed = others and self._random.random() < _CROSSING
        mate = self._random.choice(others) if is_crossed else None
        return parent, partial(self._child, parent.solution, mate, *self._cycle_in_time())

    def _cycle_in_time(self) -> tuple[Cycle, float]:
        """And its length. One that the deadline cuts off would be wasted."""
        left = self._budget.seconds_left
        length = 1.0 if left is None else min(0.7 * left / (self._cycle_seconds + 1e-9), 1)
        return self._cycles.draw(length), length

    def _child(
        self, parent: Solution, mate: Solution | None, cycle: Cycle, length: float
    ) -> Solution:
        began = time.monotonic()
        child = self._problem.refine(parent, mate, cycle)
        if length == 1:
            self._cycle_seconds = time.monotonic() - began
        return child

    def _admit(self, solution: Solution, parent: _Member | None) -> None:
        """A child competes only with its parent, which keeps the members different."""
        self._budget.spend(max(solution.work, _LEAST_WORK))
        member = parent or _Member(solution)
        if rank(solution) > rank(member.solution):
            return
        member.solution = solution
        if member not in self._members:
            self._members.append(member)
        self._members.sort(key=lambda each: rank(each.solution))
        del self._members[_MOST_MEMBERS:]
