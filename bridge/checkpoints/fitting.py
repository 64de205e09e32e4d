"""Settle the open settings of a recipe by how the model fits train and val."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite
from typing import Any

from bridge.checkpoints import evidence
from bridge.checkpoints.ordering import ORDER_CURE
from bridge.checkpoints.recipe import Choices, Recipe, SettingSource, spelled
from bridge.checkpoints.runners import with_choices
from bridge.checkpoints.trials import Fit, Trials
from bridge.errors import InputError

MAX_CHANGES = 4

# Scripts differ on these all the time, so each value is always tried.
_USUAL: dict[str, tuple[Any, ...]] = {
    "propagation": ("none", "sgc", "appnp"),
    "feature_norm": ("none", "row"),
    "self_loops": (False, True),
}
# These leave their convention only on strong evidence.
_RARE: dict[str, tuple[Any, ...]] = {
    "feature_norm": ("l2", "standard"),
    "self_loops": (False, True),
    "activation": ("relu", "elu", "gelu", "leaky_relu", "tanh"),
    "aggregator": ("mean", "sum", "max"),
    "adjacency_norm": ("sym", "row", "none", "sym-in"),
    "residual": (False, True, "before-activation"),
    "propagation": ("none", "sgc"),
    "hops": (1, 2, 3),
    "l2_norm": ("none", "layers", "hidden"),
    "mirror_edges": (False, True),
    "edge_weights": (False, True),
    "norm_position": ("before-activation", "after-activation"),
    "layer_norm": ("node", "graph", "batch"),
    "input_activation": (False, True),
    "head_activation": (False, True),
}
# These change the size of the logits as feature scaling does, so one can hide the other.
_RESCALING = ("aggregator", "adjacency_norm")


@dataclass(frozen=True)
class Alternative:
    """The chosen recipe with one setting changed. Feature scaling is fitted anew where the two interact."""

    setting: str
    fit: Fit
    plausible: bool


@dataclass(frozen=True)
class Settled:
    fit: Fit
    sources: dict[str, SettingSource]
    alternatives: list[Alternative]
    departures: list[str]  # settings that were inferred against their convention, or against the names of the layers


def settle(trials: Trials, user: Choices, saved: Choices, *, complete: bool = False) -> Settled:
    """Take each setting from the user, the checkpoint, the fit or the convention, in that order.

    `complete` says that `saved` is a whole recipe, which leaves nothing to infer.
    """
    runner = trials.runner
    saved = {name: value for name, value in saved.items() if name not in user and (complete or _heeded(name, trials))}
    search = _Search(trials, {**saved, **user}, complete)
    start, fit = search.best_start()
    rivals = [(one, search.usual(one, search.fixed)) for one in runner.rivals if not complete]
    if better := [pair for pair in rivals if evidence.decisive(pair[1], fit, trials)]:
        winner = min(better, key=lambda pair: pair[1].misfit)[0]
        rivals = [(start, fit), *(pair for pair in rivals if pair[0] != winner)]
        start, fit = winner, search.settled(winner)
    departures = [*["layer_order"] * bool(better), *search.departures(start, fit.recipe)]

    def source(name: str) -> SettingSource:
        if name in user or name in saved:
            return "user" if name in user else "checkpoint"
        tried = trials.has_labels and search.is_usual(name, fit.recipe)
        return "inferred" if tried or name in (*departures, "layer_order") else "convention"

    alternatives = [] if complete else list(search.alternatives(start, fit, saved))
    for _, other in rivals:
        plausible = evidence.about_as_well(other, fit) or evidence.suggestive(other, fit, trials)
        alternatives.append(Alternative("layer_order", other, trials.has_labels and plausible))
    alternatives = [one for one in alternatives if isfinite(one.fit.loss) and not evidence.same_output(one.fit, fit)]
    return Settled(fit, {name: source(name) for name in runner.relevant(fit.recipe)}, alternatives, departures)


def _heeded(name: str, trials: Trials) -> bool:
    """A script's flag says nothing about a layer that adds its own loops, or whose keys show its aggregator."""
    leeway = trials.runner.leeway(name, trials.runner.starts[0])
    return leeway == "usual" or (leeway == "rare" and name != "self_loops")


class _Search:
    def __init__(self, trials: Trials, fixed: Choices, complete: bool) -> None:
        self.trials, self.runner, self.fixed, self.complete = trials, trials.runner, fixed, complete

    def best_start(self) -> tuple[Recipe, Fit]:
        """Where the layers can be read in several ways, one must fit clearly better than the rest."""
        fits = [(start, self.settled(start)) for start in self.runner.starts]
        (start, best), *others = sorted(fits, key=lambda pair: round(pair[1].misfit, 5))
        for _, other in others:
            if not (evidence.same_output(other, best) or evidence.tells_apart(best, other)):
                readings = " or as ".join(spelled(one.recipe.layer_order) for one in (best, other))
                raise InputError(f"The layers can be read as {readings}, and neither fits clearly better. {ORDER_CURE}")
        return start, best

    def settled(self, start: Recipe) -> Fit:
        """Fit the usual settings, then make rare changes one at a time while the evidence is strong."""
        fixed = dict(self.fixed)
        fit = self.usual(start, fixed)
        for _ in range(MAX_CHANGES if self.trials.has_labels and not self.complete else 0):
            lower = [(name, other) for name, other in self.rare(fit.recipe, fixed) if other.misfit < fit.misfit]
            changes = [(name, other) for name, other in lower if evidence.decisive(other, fit, self.trials)]
            if not changes:
                break
            name, other = min(changes, key=lambda change: change[1].misfit)
            fixed[name] = getattr(other.recipe, name)
            fit = min(other, self.usual(start, fixed), key=lambda one: one.misfit)
        return fit

    def is_usual(self, name: str, recipe: Recipe) -> bool:
        is_open = not self.complete and name in _USUAL and name in self.runner.relevant(recipe)
        return is_open and self.runner.leeway(name, recipe) == "usual"

    def variants(self, base: Recipe, name: str, fixed: Choices) -> list[Recipe]:
        values = _USUAL[name] if name not in fixed and self.is_usual(name, base) else ()
        return [base, *(with_choices(base, {**fixed, name: one}) for one in values if one != getattr(base, name))]

    def scalings(self, base: Recipe, fixed: Choices) -> list[Fit]:
        return [self.trials.fit(one) for one in self.variants(base, "feature_norm", fixed)]

    def scaled(self, base: Recipe, fixed: Choices) -> Fit:
        return evidence.best_scaling(self.scalings(base, fixed), self.trials)

    def usual(self, start: Recipe, fixed: Choices) -> Fit:
        """Choose the scaling for each propagation, then the propagation, then the loops."""
        base = with_choices(start, fixed)
        with_loops = self.variants(base, "self_loops", fixed)  # a user's DGL model may refuse to run without them
        base = next((one for one in with_loops if isfinite(self.scaled(one, fixed).loss)), base)
        fits = [self.scaled(one, fixed) for one in self.variants(base, "propagation", fixed)]
        fit = evidence.best_propagation(fits, self.trials)
        for other in self.variants(fit.recipe, "self_loops", fixed)[1:]:
            fit = evidence.best_loops(fit, self.trials.fit(other))
        return fit

    def rare(self, recipe: Recipe, fixed: Choices) -> Iterator[tuple[str, Fit]]:
        hops = {"hops": fixed["hops"]} if "hops" in fixed else {}
        for name in self.runner.relevant(recipe):
            if name in fixed or self.runner.leeway(name, recipe) == "none":
                continue
            usual = _USUAL[name] if self.is_usual(name, recipe) else ()
            for value in _RARE.get(name, ()) if name != "hops" or recipe.propagation == "sgc" else ():
                if value not in (getattr(recipe, name), *usual):
                    other = with_choices(recipe, {**hops, name: value})
                    fits = self.scalings(other, fixed) if name in _RESCALING else [self.trials.fit(other)]
                    yield name, evidence.lowest_misfit(fits)

    def alternatives(self, start: Recipe, fit: Fit, saved: Choices) -> Iterator[Alternative]:
        """A saved hyperparameter is doubted only where another value fits decisively better."""
        recipe, by_user = fit.recipe, {name: value for name, value in self.fixed.items() if name not in saved}
        for name in [name for name in _USUAL if name not in by_user and self.is_usual(name, recipe)]:
            for value in [value for value in _USUAL[name] if value != getattr(recipe, name)]:
                changed = with_choices(recipe, {**self.fixed, name: value})
                other = self.scaled(changed, self.fixed) if name == "propagation" else self.trials.fit(changed)
                yield Alternative(name, other, self._usual_is_plausible(name, other, fit, start, saved))
        for name, other in self.rare(recipe, by_user) if self.trials.has_labels else ():
            is_plausible = evidence.decisive if name in saved else evidence.suggestive
            yield Alternative(name, other, is_plausible(other, fit, self.trials))

    def departures(self, start: Recipe, recipe: Recipe) -> list[str]:
        """List the settings that were inferred to have a rare value."""
        convention = with_choices(
            start, {"propagation": recipe.propagation} if self.is_usual("propagation", recipe) else {}
        )
        return [
            name
            for name in self.runner.relevant(recipe)
            if name not in self.fixed
            and getattr(recipe, name) != getattr(convention, name)
            and not (self.is_usual(name, recipe) and getattr(recipe, name) in _USUAL[name])
        ]

    def _usual_is_plausible(self, name: str, other: Fit, fit: Fit, start: Recipe, saved: Choices) -> bool:
        if name in saved:
            return evidence.decisive(other, fit, self.trials)
        if name == "self_loops":
            is_convention = other.recipe.self_loops == start.self_loops
            return evidence.loops_plausible(other, fit, self.trials, other_is_convention=is_convention)
        if name == "propagation":
            return evidence.propagation_plausible(other, fit, self.trials)
        return evidence.about_as_well(other, fit) or evidence.suggestive(other, fit, self.trials)
