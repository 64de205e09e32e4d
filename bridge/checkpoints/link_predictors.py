"""Rebuild a link predictor: an encoder of nodes, and a dot product or an MLP that scores two embeddings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bridge.checkpoints.assembly import assemble
from bridge.checkpoints.layer_types import Order, Weights
from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.ordering import ORDER_OPTION, OTHER_ROUTES, SavedLayer, best_orders, listed_widths, orders_named
from bridge.checkpoints.predictors import PairPredictor
from bridge.checkpoints.recipe import SETTINGS, Choices, Recipe
from bridge.checkpoints.recognition import recognise
from bridge.checkpoints.rules import Odds
from bridge.checkpoints.runners import Output, Rebuilt
from bridge.core import AmbiguousError, Dataset, MismatchError, Targets, some
from bridge.core.task import LINK_CLASSES
from bridge.models.inputs import Inputs
from bridge.models.item_inputs import LinkInputs
from bridge.models.spec import LayerSpec, ModelSpec, layer_row

_ANY_WIDTH = range(1, 2**31)
_SPREAD = re.compile(r"(^|[._])log_?(std|var|sigma)", re.I)  # a variational encoder's, which only training uses


class LinkPredictor(Rebuilt):
    """The recipe describes the encoder, and `layer_order` names its layers alone."""

    def __init__(self, checkpoint: Checkpoint, dataset: Dataset, fixed: Choices) -> None:
        self._unused = [key for key in checkpoint.weights if _SPREAD.search(key)]
        weights = {key: weight for key, weight in checkpoint.weights.items() if key not in self._unused}
        self.decoder, self.mlp, self._width = _decoder(weights, checkpoint.name, dataset, fixed)
        encoder = {key: weights[key] for key in weights if not key.startswith(tuple(f"{o.module}." for o in self.mlp))}
        # To the search for an order, the encoder is a classifier with a class for each place of its embeddings.
        classes = Targets("classification", dataset.labels, tuple(map(str, range(self._width))))
        super().__init__(
            replace(checkpoint, weights=encoder, joined_entries=()), replace(dataset, targets=classes), fixed
        )
        self._weights = {key: weight.float() for key, weight in weights.items()}
        self.starts, self.rivals = (
            [replace(recipe, link_decoder=self.decoder) for recipe in recipes] for recipes in (self.starts, self.rivals)
        )

    @property
    def has_one_output(self) -> bool:
        return bool(self.mlp) and self.mlp[-1].n_out == 1

    @property
    def is_named_for_links(self) -> bool:
        return self.has_one_output and bool(re.search(r"link|edge|pair", self.mlp[-1].name, re.I))

    def relevant(self, recipe: Recipe) -> list[str]:
        has_activation = sum(layer.role != "norm" for layer in self.mlp) > 1
        own = {"link_decoder", "output_activation", *(["decoder_activation"] if has_activation else [])}
        heeded = {*super().relevant(recipe), *own}
        return [name for name in SETTINGS if name in heeded]

    def odds(self, name: str, recipe: Recipe) -> Odds:
        if name == "output_activation":  # of the encoder
            return {True: 0.2 if self.mlp else 0.03}
        odds = super().odds(name, recipe)
        return odds | {recipe.activation: 1.0} if name == "decoder_activation" else odds

    def spec(self, recipe: Recipe) -> ModelSpec:
        spec = super().spec(recipe)
        if self.mlp:
            mlp = assemble(self.mlp, Recipe(activation=recipe.decoder_activation, norm_position=recipe.norm_position))
            scorer = LayerSpec("pair_mlp", options={"join": self.decoder}, parts={"network": mlp.encoder})
            title = "Product" if self.decoder == "product" else "Concatenation"
            rows = (layer_row("pairs", title, self._width, self.mlp[0].n_in), *mlp.summary)
        else:
            scorer, rows = LayerSpec("dot"), (layer_row("pairs", "Dot product", self._width, 1),)
        head = LayerSpec("pair_head", options={"both_orders": False}, parts={"scorer": scorer})
        return replace(spec, head=head, summary=(*spec.summary, *rows))

    def run(self, recipe: Recipe, inputs: Inputs) -> Output:
        run = super().run
        output = run(recipe, inputs)
        if not isinstance(inputs, LinkInputs):
            return output
        return replace(output, logits=inputs.with_test_scored(output.logits, lambda other: run(recipe, other).logits))

    def predictor(self, recipe: Recipe, inputs: Inputs) -> PairPredictor:
        assert isinstance(inputs, LinkInputs)
        return PairPredictor(LINK_CLASSES, None, self.spec(recipe), self._weights, inputs.links)

    def notes(self, recipe: Recipe) -> list[str]:
        unused = [f"{some(self._unused)} gives a spread for training, and was left out"] if self._unused else []
        return [*super().notes(recipe), *unused]


def _decoder(weights: Weights, file_name: str, dataset: Dataset, fixed: Choices) -> tuple[str, Order, int]:
    """Return the kind of decoder, the layers of its MLP, and the width of the embeddings."""
    modules, wanted = recognise(weights, file_name), fixed.get("link_decoder")

    def encoder_widths(among: Sequence[SavedLayer]) -> set[int]:
        if given := fixed.get("layer_order"):
            names = {name for tag in given for name in (tag, tag.rpartition(":")[0])}
            is_of_these = len(given) == len(among) and all(module.name in names for module in among)
            orders = orders_named(among, given, dataset.n_features, _ANY_WIDTH) if is_of_these else []
        else:
            orders = best_orders(among, dataset.n_features, None)[0] if among else []
        return {order[-1].n_out for order in orders}

    for head in _heads(modules, dataset.n_features) if wanted != "dot" else ():
        orders = best_orders(head, None, {1, 2})[0]
        if len({tuple(layer.name for layer in order) for order in orders}) != 1:
            continue
        widths = encoder_widths([module for module in modules if module.name not in {o.name for o in head}])
        for decoder, width in (("product", orders[0][0].n_in), ("concat", orders[0][0].n_in / 2)):
            if width in widths and wanted in (None, decoder):
                return decoder, orders[0], int(width)
    if wanted in (None, "dot") and len(widths := encoder_widths(modules)) > 1:
        message = f"The embeddings of {file_name} could be {' or '.join(map(str, sorted(widths)))} wide."
        raise AmbiguousError(message, "Say what its last layer is.", options=[ORDER_OPTION])
    if wanted in (None, "dot") and widths and (wanted or min(widths) > 2):
        return "dot", (), widths.pop()
    decoder = SETTINGS["link_decoder"].answer(wanted).lower().replace("mlp", "MLP") if wanted else "a decoder of pairs"
    raise MismatchError(
        f"The layers of {file_name} are not an encoder of the {dataset.n_features:,} features of {dataset.name}, "
        f"followed by {decoder}: {listed_widths(modules)}.",
        f"Check the dataset. {OTHER_ROUTES}",
    )


def _heads(modules: Sequence[SavedLayer], n_features: int) -> Iterator[list[SavedLayer]]:
    """Yield the sets of Linears and norms that could be the MLP: a module that holds nothing else, or all of them."""
    dense = {
        module.name: SavedLayer(layers)
        for module in modules
        if (layers := tuple(layer for layer in module.likely or module.candidates if layer.role != "graph"))
    }
    paths = [module.name.split(".") for module in modules]
    for depth in (1, 2, 3):
        for prefix in sorted({".".join(path[:depth]) + "." for path in paths if len(path) > depth}):
            if (inside := {module.name for module in modules if module.name.startswith(prefix)}) <= dense.keys():
                yield [dense[name] for name in sorted(inside)]
    later = [module for module in dense.values() if module.candidates[0].n_in != n_features]
    yield from filter(None, ([module for module in later if module.candidates[0].role != "norm"], later))
