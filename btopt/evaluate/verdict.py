"""The verdict: whether a candidate is shown to be better than the input."""

from dataclasses import dataclass

from btopt.evaluate.contract import Comparison


@dataclass(frozen=True, kw_only=True)
class Verdict(Comparison):
    """A comparison, and what follows from it."""

    better: bool
    reason: str
    """A sentence that says why, and on what evidence."""


def verdict_on(comparison: Comparison, allowed_loss: float | None, why_no_change: str) -> Verdict:
    """Better is a sure gain, with an action in every state and at most `allowed_loss` lost from any."""
    regression, better = comparison.regression, False
    if comparison.interval is None:
        gain = f"{comparison.gain:.6g}, {comparison.evidence}"
    else:
        low, high = comparison.interval
        gain = f"{comparison.gain:.4g} (95% interval {low:.4g} to {high:.4g}) {comparison.evidence}"
    if comparison.is_same:
        reason = why_no_change
    elif comparison.stuck_state is not None:
        reason = f"The best rewrite found would run no action when {comparison.stuck_state}."
    elif comparison.sure_gain <= 0:
        reason = f"No gain is shown: the best rewrite's is {gain}. {comparison.advice}".strip()
    elif regression and allowed_loss is not None and regression.loss > allowed_loss:
        reason = f"The best rewrite gains {gain}, but loses {regression.loss:.4g} from {regression.state}."
    else:
        better = True
        reason = f"The return rises by {gain}."
    return Verdict(**vars(comparison), better=better, reason=reason)
