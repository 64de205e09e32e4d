"""When one recipe counts as fitting better than another. benchmarks/recipes.py measures how well these rules do.

Losses alone mislead. Dropout and weight decay leave a model under-confident, and then whatever enlarges its inputs
lowers its losses: even the scale-free one, since it drowns the biases. The alignment errs the other way. It stays high
while the inputs are too small, and falls to about zero once they are too large. So each checks the other.
"""

from math import isclose, isfinite

from bridge.checkpoints.trials import Fit, Trials

DECISIVE = 0.8  # a rare setting is adopted if it cuts the train loss to this share ...
CLEARLY_BETTER = 0.93  # ... and the scale-free loss to this one
SUGGESTIVE = 0.97  # it stays plausible if it lowers the train loss, and cuts the scale-free loss to this share
LARGE_DROP = 0.3  # ... or takes this much off the train loss
ABOUT_AS_WELL = 1.1  # a usual setting stays plausible within this factor
LOOPS_MARGIN = 0.95  # self-loops leave their convention if that cuts the train loss to this share
ALIGNMENT_LEAD = 0.15  # smaller cosines, and smaller differences between them, tell nothing
WIDE_LEAD = 0.3  # a lead in alignment that outweighs the losses of a rare setting ...
OVERWHELMING_LEAD = 0.6  # ... and of a usual scaling, where inputs that are far too small lead by up to 0.5


def same_output(a: Fit, b: Fit) -> bool:
    return a.loss > 0 and isclose(a.train, b.train, rel_tol=1e-4) and isclose(a.val, b.val, rel_tol=1e-4)


def decisive(other: Fit, fit: Fit, trials: Trials) -> bool:
    if _cuts_train_loss(other, fit, DECISIVE) and other.scale_free < CLEARLY_BETTER * fit.scale_free:
        return not _better_aligned(fit, other, trials, WIDE_LEAD)
    return _lowers_both_losses(other, fit) and _better_aligned(other, fit, trials, WIDE_LEAD)


def tells_apart(fit: Fit, other: Fit) -> bool:
    """Between two readings of the same weights, neither of which is a convention, less evidence is enough."""
    return _cuts_train_loss(fit, other, 1) and fit.scale_free < CLEARLY_BETTER * other.scale_free


def suggestive(other: Fit, fit: Fit, trials: Trials) -> bool:
    """The less the losses speak for a setting, the more the alignment must."""
    separates_better = other.scale_free < SUGGESTIVE * fit.scale_free
    if (separates_better and _cuts_train_loss(other, fit, 1)) or other.train < fit.train - LARGE_DROP:
        return not _better_aligned(fit, other, trials, WIDE_LEAD)
    if _lowers_both_losses(other, fit):
        return _better_aligned(other, fit, trials, 0)
    return separates_better and _better_aligned(other, fit, trials)


def about_as_well(other: Fit, fit: Fit) -> bool:
    return other.misfit <= ABOUT_AS_WELL * fit.misfit


def lowest_misfit(fits: list[Fit]) -> Fit:
    """The first is the convention, and rounding keeps it where two give the same output."""
    return min(fits, key=lambda fit: round(fit.misfit, 5))


def best_scaling(fits: list[Fit], trials: Trials) -> Fit:
    """Raw features can give a model that was trained on row-normalised ones its lowest losses."""
    best = lowest_misfit(fits)
    less_sure = (fit for fit in fits if isfinite(fit.loss) and fit.train > best.train)
    return next((fit for fit in less_sure if _better_aligned(fit, best, trials, OVERWHELMING_LEAD)), best)


def best_loops(convention: Fit, other: Fit) -> Fit:
    """Loops often help on val whether or not the model was trained with them, so only the train loss counts."""
    return other if _cuts_train_loss(other, convention, LOOPS_MARGIN) else convention


def loops_plausible(other: Fit, fit: Fit, trials: Trials, *, other_is_convention: bool) -> bool:
    close = other.train <= ABOUT_AS_WELL * fit.train or (other_is_convention and about_as_well(other, fit))
    return close and not _rules_out(fit, other, trials)


def best_propagation(fits: list[Fit], trials: Trials) -> Fit:
    contenders = [fit for fit in fits if _contends(fit, fits, trials)]
    if len(contenders) > 1 and trials.alignment(best := max(contenders, key=trials.alignment)) >= ALIGNMENT_LEAD:
        return best
    return lowest_misfit(contenders)


def propagation_plausible(other: Fit, fit: Fit, trials: Trials) -> bool:
    return _contends(other, [other, fit], trials) and not _rules_out(fit, other, trials)


def _contends(fit: Fit, fits: list[Fit], trials: Trials) -> bool:
    """A model that propagates has about the lowest loss. A true MLP has the lowest on train, if it could overfit."""
    if fit.recipe.propagation == "none" and not trials.can_overfit:
        return isfinite(fit.loss)
    lowest_on_train = fit.train <= ABOUT_AS_WELL * min(one.train for one in fits)
    return lowest_on_train or fit.misfit <= min(one.misfit for one in fits) / DECISIVE


def _rules_out(fit: Fit, other: Fit, trials: Trials) -> bool:
    """Where the train loss agrees with the alignment, any lead will do."""
    return _better_aligned(fit, other, trials, 0 if fit.train < other.train else ALIGNMENT_LEAD)


def _better_aligned(fit: Fit, other: Fit, trials: Trials, lead: float = ALIGNMENT_LEAD) -> bool:
    """With few features the cosine is too noisy to rule a recipe out."""
    return trials.can_overfit and trials.alignment(fit) - trials.alignment(other) > lead


def _lowers_both_losses(other: Fit, fit: Fit) -> bool:
    return other.loss < fit.loss and other.scale_free < fit.scale_free


def _cuts_train_loss(other: Fit, fit: Fit, share: float) -> bool:
    return other.train < share * fit.train if fit.train else other.loss < share * fit.loss
