"""A tree in a world that can only be played: candidates are chosen on episodes, and judged on fresh ones."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from btopt.evaluate.rollouts import (
    FEWEST,
    Episode,
    Play,
    SeedStream,
    episodes_needed,
    gains,
    paired_verdict,
    score_of,
    standard_error,
    ticket,
)
from btopt.evaluate.verdict import Score, Verdict
from btopt.formats.document import Document
from btopt.methods.problem import Problem, Proposal
from btopt.pipeline.options import Options
from btopt.pipeline.studies.study import Study
from btopt.progress import Progress
from btopt.simulators.jobs import Jobs
from btopt.tree.nodes import tests_in

MOST_EPISODES = 2000


class PlayedStudy(Study):
    trial_steps = 100_000
    """About how many steps one tree may play in one trial."""
    most_episodes = MOST_EPISODES
    trusts_table = False
    """Whether the proposal stands unless episodes refute it. They resolve far less than a good table does."""

    def __init__(self, document: Document, options: Options, progress: Progress) -> None:
        super().__init__(document, options, progress)
        self.jobs = Jobs(options.jobs, progress, options.scheduler)
        self.verification_episodes = FEWEST

    def close(self) -> None:
        self.jobs.close()

    @abstractmethod
    def player(self, document: Document) -> Play:
        """What plays episodes with that tree. It may be sent to another process."""

    def score(self) -> Score:
        count = self.options.episodes or self.affordable(
            self.play(self.document, SeedStream.selection, FEWEST)
        )
        return score_of(self.play(self.document, SeedStream.verification, count))

    def choose(self, problem: Problem, proposal: Proposal) -> Proposal:
        """The smallest candidate that these episodes cannot tell from the best, within the tolerance.

        A learned table misleads where the variables hide part of the state, and episodes do not.
        """
        roots = list(dict.fromkeys([proposal.root, *proposal.alternatives]))
        documents = [self.document, *map(self.document.rewritten, roots)]
        played = [self.play(document, SeedStream.selection, FEWEST) for document in documents]
        most = min(map(self.affordable, played))
        is_open = len(roots) > 1 and not self._stands(played, errors=2)
        if is_open and (count := min(most, MOST_EPISODES // 4) // 2) > FEWEST:
            played = [
                p + self.play(d, SeedStream.selection, count, FEWEST)
                for p, d in zip(played, documents, strict=True)
            ]
        gained = [gains(played[0], episodes) for episodes in played[1:]]
        best = max(gained, key=np.mean)
        allowance = problem.options.tolerance * max(
            min(best.mean(), abs(score_of(played[0]).value + best.mean())), 0
        )
        close = [
            i
            for i, gain in enumerate(gained)
            if (best - gain).mean() <= allowance + standard_error(best - gain) / 2
        ]
        chosen = 0 if self._stands(played, errors=3) else min(close, key=lambda i: tests_in(roots[i]))
        self.verification_episodes = episodes_needed(gained[chosen], most)
        return proposal.with_root(roots[chosen])

    def _stands(self, played: list[list[Episode]], errors: float) -> bool:
        """Whether the proposal is trusted, and no alternative beats it by so many standard errors."""
        leads = (gains(played[1], other) for other in played[2:])
        return self.trusts_table and all(lead.mean() <= errors * standard_error(lead) for lead in leads)

    def judge(self, problem: Problem, proposal: Proposal, candidate: Document) -> Verdict:
        count = self.options.episodes or self.verification_episodes
        before = self.play(self.document, SeedStream.verification, count)
        if proposal.root == problem.tree.root:
            verdict = paired_verdict(before, before)
            return replace(verdict, reason="Learning found no choice that is better than the tree's own.")
        return paired_verdict(before, self.play(candidate, SeedStream.verification, count))

    def play(self, document: Document, purpose: SeedStream, count: int, first: int = 0) -> list[Episode]:
        tickets = [ticket(self.options.seed, purpose, number) for number in range(first, count)]
        return self.jobs.map(self.player(document), tickets, f"Playing episodes for {purpose.name}")

    def affordable(self, sample: list[Episode]) -> int:
        episodes = self.trial_steps / max(score_of(sample).episode_length, 1)
        return int(np.clip(episodes, FEWEST, self.most_episodes))
