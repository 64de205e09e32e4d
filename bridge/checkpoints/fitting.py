"""Search for the recipes that could have been a model's: the likeliest, and every rival that is not ruled out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, islice
from math import inf, log

from bridge.checkpoints.evidence import Comparison, Measured, evidence_for, is_calibrated
from bridge.checkpoints.recipe import Choices, Recipe, SettingSource, spelled, with_choices
from bridge.checkpoints.rules import USUAL
from bridge.checkpoints.trials import Fit, Trials
from bridge.core import InputError

PLAUSIBLE = -4.0  # the log-odds against the likeliest recipe, down to which a rival stays plausible
WORTH_ASKING = -3.0  # below this it starts no question, if the model is of a kind that the evidence was fitted on
MAX_STEPS = 6
MAX_COMBINED = 8  # recipes that join the changes of two plausible rivals
UNLISTED_ODDS = 0.01  # of a value that the priors do not list
HINT_FACTOR = 20  # on the odds of a value that a saved hyperparameter may mean
AGAINST_SAVED = -10.0  # the prior log-odds that a clear hyperparameter is not what the script did
AGAINST_NAMES = -4.0  # the same for an order of the layers that their names speak against
RUNS_AT_ALL = 100.0  # the log-odds of a recipe that runs against one that does not

# These change the size of the logits as feature scaling does, so one can hide the other.
_RESCALING: tuple[str, ...] = ("aggregator", "adjacency_norm", "propagation", "l2_norm", "pooling")
_RESCALING += ("alpha", "theta", "lambda_max", "layer_type", "jk_propagation", "relation_aggregator", "edge_norm")
_BROUGHT = ("alpha", "theta", "hops")
_PARALLEL = "parallel_layers"
# These say how the data was prepared, which holds even where it makes no difference to the model.
_OF_THE_DATA = ("self_loops", "mirror_edges", "reverse_edges", "edge_weights", "weights_key")


@dataclass(frozen=True)
class Alternative:
    """The likeliest recipe with `setting` changed, and at most one other."""

    setting: str
    fit: Fit
    log_odds: float  # against the likeliest

    @property
    def plausible(self) -> bool:
        return self.log_odds >= PLAUSIBLE


@dataclass(frozen=True)
class Fitted:
    fit: Fit  # the likeliest
    sources: dict[str, SettingSource]
    alternatives: list[Alternative]  # each with outputs of its own, the likeliest first
    is_guessed: bool  # a usual setting that changes the outputs was not given
    has_learned: bool  # the labels, under some recipe
    worth_asking: float  # the log-odds from which a rival with another result makes it unsettled


def fit_recipe(
    trials: Trials,
    user: Choices,
    saved: Choices,
    hints: Choices,
    *,
    complete: bool = False,
    last_word: Callable[[Recipe], float] = lambda recipe: 0.0,
) -> Fitted:
    """Take each setting from the user, the checkpoint, the fit or the convention, in that order.

    `hints` are values that the checkpoint may mean. `complete` says that `saved` leaves nothing to infer.
    `last_word` adds to the log-odds of the recipes that the search leaves plausible.
    """
    search = Search(trials, user, saved, hints)
    if complete:
        trials.without_gradients()
        best, alternatives = search.fit(with_choices(trials.runner.starts[0], search.fixed)), list[Alternative]()
    else:
        best = search.likeliest()
        best, alternatives = _reweighed(best, search.alternatives(best), last_word)
    relevant = trials.runner.relevant(best.recipe)
    if idle := search.idle(best.recipe):
        raise InputError(
            f"The setting {idle[0]}={spelled(user[idle[0]])} does not apply to this model, whose settings are "
            f"{', '.join(relevant)}.",
            "Leave it out, and check that this is the checkpoint that you meant.",
        )
    guessed = {rival.setting for rival in alternatives if search.is_usual(rival.setting, rival.fit.recipe)}

    def source(name: str) -> SettingSource:
        if name in user or name in saved:
            return "user" if name in user else "checkpoint"
        departs = getattr(best.recipe, name) != getattr(search.convention(best.recipe), name)
        is_in_the_keys = name in ("layer_order", "link_decoder")
        return "inferred" if is_in_the_keys or departs or (name in guessed and trials.informative) else "convention"

    sources = {name: source(name) for name in relevant}
    layer_types = [layer["type"] for layer in trials.runner.summary(best.recipe)]
    is_usual = trials.informative and trials.level == "node" and is_calibrated(best.signs, layer_types)
    worth_asking = WORTH_ASKING if is_usual else PLAUSIBLE
    return Fitted(best, sources, alternatives, bool(guessed - saved.keys()), trials.informative, worth_asking)


class Search:
    """Change one setting at a time, for as long as that gives a likelier recipe."""

    def __init__(self, trials: Trials, user: Choices, saved: Choices, hints: Choices) -> None:
        self.trials, self.runner, self.user, self.hints = trials, trials.runner, user, hints
        self.fixed, self.relevant = {**saved, **user}, cache(self.runner.relevant)
        self.starts = {start.layer_order: start for start in (*self.runner.starts, *self.runner.rivals)}
        self._peaks: list[Fit] = []  # the likeliest chain, and the likeliest of each promising kind of parallel layers

    def likeliest(self) -> Fit:
        """Parallel layers and a chain can imitate each other by further changes, so each has its own search."""
        start = self.fit(with_choices(self.runner.starts[0], self.fixed))
        list(self.steps(start, least_odds=USUAL))  # these show whether the model was trained at all
        best = self._climbed(start)
        self._peaks = [best, *map(self._climbed, self._parallel_starts(best))]
        for peak in self._peaks[1:]:
            best = peak if self._rewired(best, peak.recipe).log_odds > 0 else best
        return best

    def _climbed(self, best: Fit) -> Fit:
        for least_odds in (USUAL, 0):  # most models differ only in the usual settings, which are few
            visited = {best.recipe}
            for _ in range(MAX_STEPS):
                steps = (step for step in self.steps(best, least_odds=least_odds) if step.setting != _PARALLEL)
                step = max(steps, key=lambda step: step.log_odds, default=None)
                if step is None or step.log_odds <= 0 or step.fit.recipe in visited:
                    break
                best = step.fit
                visited.add(best.recipe)
        return best

    def _parallel_starts(self, chain: Fit) -> Iterator[Fit]:
        """Leave out the chain's changes, which may only have imitated parallel layers, and try feature scaling anew."""
        plain = self._afresh(self.convention(chain.recipe), chain.recipe)
        for _, recipe in self._changes(plain, 0, _PARALLEL) if _PARALLEL in self.relevant(plain) else ():
            rescaled = (other for _, other in self._changes(recipe, 2 * USUAL, "feature_norm"))
            tried = [self._rewired(chain, changed) for changed in (recipe, *rescaled)]
            if (first := max(tried, key=lambda step: step.log_odds)).plausible:
                yield first.fit

    def _rewired(self, fit: Fit, recipe: Recipe) -> Alternative:
        return self._step(Alternative(_PARALLEL, fit, 0.0), _PARALLEL, recipe)

    def alternatives(self, best: Fit) -> list[Alternative]:
        rewired = [self._rewired(best, peak.recipe) for peak in self._peaks if peak is not best]
        found = self._distinct(best, [*self.steps(best, least_odds=0), *self._against_saved(best), *rewired])
        return self._distinct(best, [*found, *islice(self._combined(found), MAX_COMBINED)])

    def fit(self, recipe: Recipe) -> Fit:
        return Fit(recipe) if self.idle(recipe) else self.trials.fit(recipe)

    def idle(self, recipe: Recipe) -> list[str]:
        """List the user's settings that describe a part which the model lacks under this recipe."""
        heeded = {*self.relevant(recipe), *_OF_THE_DATA}
        return [name for name, value in self.user.items() if name not in heeded and value != getattr(Recipe, name)]

    def convention(self, recipe: Recipe) -> Recipe:
        return self.starts[recipe.layer_order]

    def is_usual(self, name: str, recipe: Recipe) -> bool:
        return self._odds(name, recipe).get(getattr(recipe, name), 0) >= USUAL

    def steps(self, fit: Fit, *, least_odds: float) -> Iterator[Alternative]:
        """Yield each change of one open setting. Feature scaling is tried anew where the two interact."""
        relevant = self.relevant(fit.recipe)
        for name, recipe in self._changes(fit.recipe, least_odds):
            rescaled = self._changes(recipe, 2 * USUAL, "feature_norm") if name in _RESCALING else ()
            start = Alternative(name, fit, 0.0)
            tried = [self._step(start, name, changed) for changed in (recipe, *(other for _, other in rescaled))]
            yield from tried
            # A change may bring settings of its own, as APPNP brings alpha, whose usual values may not be the model's.
            brought = [other for other in self.relevant(recipe) if other in _BROUGHT and other not in relevant]
            if brought and not least_odds:
                first = max(tried, key=lambda step: step.log_odds)
                yield from (self._step(first, *change) for change in self._changes(first.fit.recipe, 0, *brought))

    def _changes(self, recipe: Recipe, least_odds: float, *only: str) -> Iterator[tuple[str, Recipe]]:
        for name in only or self.relevant(recipe):
            if name == "layer_order":
                yield from ((name, other) for other in self._other_orders(recipe, least_odds))
            elif name not in self.fixed:
                for value, odds in self._odds(name, recipe).items():
                    if odds >= least_odds and value != getattr(recipe, name):
                        yield name, with_choices(recipe, {**self.fixed, name: value})

    def _other_orders(self, recipe: Recipe, least_odds: float) -> Iterator[Recipe]:
        for start in self.runner.starts if least_odds else self.starts.values():
            if start.layer_order != recipe.layer_order:
                yield self._afresh(start, recipe)

    def _afresh(self, start: Recipe, recipe: Recipe) -> Recipe:
        """Other layers have other conventions, so only the preparation of the data carries over from a recipe."""
        carried = {"feature_norm": recipe.feature_norm, "mirror_edges": recipe.mirror_edges}
        return with_choices(start, {**carried, **self.fixed})

    def _step(self, before: Alternative, name: str, recipe: Recipe, prior: float | None = None) -> Alternative:
        fit = self.fit(recipe)
        if not fit.runs:
            return Alternative(before.setting, fit, -inf)
        if not before.fit.runs:
            return Alternative(before.setting, fit, before.log_odds + RUNS_AT_ALL + self.log_prior(recipe))
        prior = self.log_prior(recipe) - self.log_prior(before.fit.recipe) if prior is None else prior
        evidence = self._evidence(fit, before.fit, name) + fit.support - before.fit.support
        return Alternative(before.setting, fit, before.log_odds + prior + evidence)

    def _evidence(self, fit: Fit, other: Fit, setting: str) -> float:
        if not self.trials.informative or self.trials.are_alike(fit, other):
            return 0.0
        first, second = (Measured(trial.signs, trial.recipe.activation) for trial in (fit, other))
        dataset = self.trials.inputs.dataset
        comparison = Comparison(first, second, setting, self.trials.n_train, dataset.n_features)
        return evidence_for(comparison, self.trials.level, is_typed=dataset.graph.is_typed)

    def _against_saved(self, best: Fit) -> Iterator[Alternative]:
        """A saved hyperparameter is doubted only where the weights plainly contradict it."""
        for name in self.relevant(best.recipe):
            if name in self.fixed and name not in self.user:
                for value in self._odds(name, best.recipe):
                    recipe = with_choices(best.recipe, {**self.fixed, name: value})
                    yield self._step(Alternative(name, best, 0.0), name, recipe, AGAINST_SAVED)

    def _combined(self, alternatives: list[Alternative]) -> Iterator[Alternative]:
        pairs = combinations([rival for rival in alternatives if rival.plausible], 2)
        for first, second in sorted(pairs, key=lambda pair: -pair[0].log_odds - pair[1].log_odds):
            is_open = second.setting in self.relevant(first.fit.recipe) and second.setting != "layer_order"
            if is_open and first.setting != second.setting and first.log_odds + second.log_odds >= PLAUSIBLE:
                change = {second.setting: getattr(second.fit.recipe, second.setting)}
                yield self._step(first, second.setting, with_choices(first.fit.recipe, {**self.fixed, **change}))

    def _odds(self, name: str, recipe: Recipe) -> dict[object, float]:
        convention = self.convention(recipe)
        if name == "hops":  # the usual number depends on the propagation
            convention = with_choices(convention, {"propagation": recipe.propagation})
        odds = self.runner.odds(name, recipe) | {getattr(convention, name): 1.0}
        for value in self.hints.get(name, ()):
            odds[value] = odds.get(value, USUAL) * HINT_FACTOR
        return odds

    def log_prior(self, recipe: Recipe) -> float:
        names = [name for name in self.relevant(recipe) if name not in (*self.fixed, "layer_order")]
        total = sum(log(self._odds(name, recipe).get(getattr(recipe, name), UNLISTED_ODDS)) for name in names)
        return total + (0 if self.convention(recipe) in self.runner.starts else AGAINST_NAMES)

    def _distinct(self, best: Fit, alternatives: list[Alternative]) -> list[Alternative]:
        """Sort the alternatives that run, and keep the likeliest of any that give the same outputs."""
        kept: list[Alternative] = []
        for rival in sorted(alternatives, key=lambda rival: -round(rival.log_odds, 3)):
            others = (best, *(earlier.fit for earlier in kept))
            if rival.fit.runs and not any(self.trials.are_alike(rival.fit, other) for other in others):
                kept.append(rival)
        return kept


def _reweighed(
    best: Fit, alternatives: list[Alternative], added: Callable[[Recipe], float]
) -> tuple[Fit, list[Alternative]]:
    candidates = [Alternative("", best, 0.0), *alternatives]
    gains = [added(candidate.fit.recipe) if candidate.plausible else 0.0 for candidate in candidates]
    if not any(gains):
        return best, alternatives
    odds = [candidate.log_odds + gain for candidate, gain in zip(candidates, gains, strict=True)]
    (top_odds, top), *others = sorted(zip(odds, candidates, strict=True), key=lambda pair: -pair[0])

    def setting(rival: Alternative) -> str:
        differs = rival.setting and getattr(rival.fit.recipe, rival.setting) != getattr(top.fit.recipe, rival.setting)
        return rival.setting if differs or not top.setting else top.setting

    return top.fit, [Alternative(setting(rival), rival.fit, own - top_odds) for own, rival in others]
