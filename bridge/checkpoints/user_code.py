"""Run the user's own model class. Its file is named on the command line, and is never an upload."""

import importlib.util
import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

import torch
from torch import Tensor, nn

from bridge.checkpoints.assembly import preprocessing_of
from bridge.checkpoints.averages import without_counters
from bridge.checkpoints.last_step import logits_of
from bridge.checkpoints.layer_types import norm_of
from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.predictors import CodePredictor
from bridge.checkpoints.recipe import Recipe
from bridge.checkpoints.rules import USUALLY_WITH_LOOPS, DataPrior, Odds
from bridge.checkpoints.runners import Output, output_widths
from bridge.checkpoints.state_dicts import without_wrappers
from bridge.core import Dataset, InputError, MismatchError, MissingError, some
from bridge.core.gpu_errors import is_gpu_failure
from bridge.core.predictor import LayerRow
from bridge.models.heads import Outputs
from bridge.models.inputs import Inputs, Style, bind, calling_style, is_given_weights, library_of
from bridge.models.stack import with_loops

MAX_DENSE_NODES = 30_000  # whose adjacency matrix takes 3.6 GB
_MATRICES = ("matrix", "dense matrix")
_WIDTH_IN = "in_feats in_channels in_size in_dim in_features input_dim n_features num_features num_node_features nfeat"
_WIDTH_OUT = "out_feats out_channels out_size out_dim out_features output_dim n_classes num_classes nclass"


@contextmanager
def users_code(what: str, *, is_on_gpu: bool = False) -> Iterator[None]:
    """Report its failures as bad input, and keep its prints out of our JSON.

    On a GPU that we chose, the GPU's own failures pass, so that the work can go on elsewhere.
    """
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError) or (is_on_gpu and is_gpu_failure(error)):
            raise
        raise InputError(f"{what} failed: {type(error).__name__}: {str(error)[:300]}") from error


def load_factory(reference: str) -> Callable[..., nn.Module]:
    file, _, name = reference.rpartition(":")
    path = Path(file).expanduser().resolve()
    spec = importlib.util.spec_from_file_location(f"_bridge_model_{path.stem}", path) if path.is_file() else None
    if spec is None or spec.loader is None:
        raise MissingError(f"{reference!r} names no Python file.", "Write --model path/to/file.py:function_or_class.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with users_code(f"Importing {path.name}"):
        spec.loader.exec_module(module)
    if not callable(factory := getattr(module, name, None)):
        raise MissingError(f"{path.name} has no function or class {name!r}.", "Name the one that returns the model.")
    return factory


class CodeRunner(ABC):
    """What the runners share that call the user's own class."""

    dataset: Dataset
    model: nn.Module
    needs_cpu: bool

    @abstractmethod
    def _logits(self, recipe: Recipe, inputs: Inputs) -> Tensor: ...

    def predictor(self, recipe: Recipe, inputs: Inputs) -> CodePredictor:
        def run(inputs: Inputs) -> Outputs:
            return Outputs(self._logits(recipe, inputs))

        return CodePredictor(self.dataset.class_names, inputs.train_rows, run, self.needs_cpu)

    def summary(self, recipe: Recipe) -> list[LayerRow]:
        return [{"name": name, "type": type(part).__name__} for name, part in self.model.named_children()]


class UsersModel(CodeRunner):
    """The class fixes the layers. What the script did to the graph beforehand is still a recipe."""

    def __init__(self, factory: Callable[..., nn.Module], checkpoint: Checkpoint, dataset: Dataset) -> None:
        self.dataset = dataset
        self.model = loaded_model(factory, checkpoint, dataset.n_features, dataset.n_classes)
        self.library, self._prior = library_of(self.model), DataPrior(dataset)
        self.style = self._style()
        has_loop_layers = any(type(part).__name__ in USUALLY_WITH_LOOPS for part in self.model.modules())
        is_plain_matrix = self.style in _MATRICES and self.library == "torch"
        self.adds_loops = self.library == "pyg" and has_loop_layers
        convention = Recipe(
            self_loops=is_plain_matrix or (has_loop_layers and not self.adds_loops),
            adjacency_norm="none" if self.style in _MATRICES and not is_plain_matrix else "sym",
            mirror_edges=dataset.edges.undirected,
        )
        self.starts, self.rivals = [convention], list[Recipe]()
        self.needs_cpu = self.style == "dgl graph"  # DGL from PyPI has no CUDA kernels

    def _style(self) -> Style:
        """A name such as `adj` or `A` does not say in which form the edges are wanted, so see which the model takes."""
        guess = calling_style(self.model)
        forms: list[Style] = ["edge index", "matrix"]
        if self.dataset.n_nodes <= MAX_DENSE_NODES:
            forms.append("dense matrix")
        if guess not in ("edge index", *_MATRICES):
            return guess
        inputs = Inputs(self.dataset, torch.device("cpu"))
        for form in sorted(forms, key=lambda form: form != guess):
            with suppress(InputError), torch.no_grad():
                self._logits(Recipe(self_loops=True, mirror_edges=self.dataset.edges.undirected), inputs, form)
                return form
        return guess if guess in forms else "matrix"

    def relevant(self, recipe: Recipe) -> list[str]:
        uses_graph = self.style != "nothing"
        is_one_way = uses_graph and not self.dataset.graph.is_symmetric
        applies = {
            "feature_norm": True,
            "self_loops": uses_graph,
            "adjacency_norm": self.style in _MATRICES,
            "mirror_edges": uses_graph and self._prior.mirroring_matters,
            "reverse_edges": is_one_way and not recipe.mirror_edges,
            "edge_weights": self.dataset.edges.weights is not None and is_given_weights(self.model, self.style),
        }
        return [name for name in applies if applies[name]]

    def odds(self, name: str, recipe: Recipe) -> Odds:
        if name == "adjacency_norm":  # the script's own code makes the matrix, so there is hardly a convention
            return {"sym": 0.5, "row": 0.5, "none": 0.3, "column": 0.02}
        if name == "reverse_edges" and self.style in _MATRICES:
            return {True: 1.0}
        return self._prior.odds(name, recipe)

    def run(self, recipe: Recipe, inputs: Inputs) -> Output:
        logits = self._logits(recipe, inputs)
        weights = tuple(self.model.parameters())
        first = tuple(matrix for matrix in weights if matrix.ndim == 2 and self.dataset.n_features in matrix.shape)
        return Output(logits, first_weights=first, weights=weights) if logits.requires_grad else Output(logits)

    def _logits(self, recipe: Recipe, inputs: Inputs, style: Style | None = None) -> Tensor:
        drop_loops = inputs.dataset.pyg_drops_loops and self.library == "pyg"
        batch = inputs.batch(preprocessing_of(recipe, drop_loops=drop_loops))
        adjacency = with_loops(batch.adjacencies[0], recipe.self_loops)
        features = batch.x.clone()  # the model may write to it
        for part in self.model.modules():  # PyG's cached=True would keep the graph of the recipe before
            for cache in [name for name in vars(part) if name.startswith("_cached_")]:
                setattr(part, cache, None)
        with users_code("The model's forward pass", is_on_gpu=inputs.device.type != "cpu"):
            model = self.model.to(inputs.device).eval()
            call = bind(model, adjacency, features, style=style or self.style, norm=norm_of(recipe, "sym-in"))
            logits = logits_of(call)
        return checked_logits(logits, inputs.dataset.n_nodes, self.dataset)

    def notes(self, recipe: Recipe) -> list[str]:
        if self.dataset.edges.weights is None or is_given_weights(self.model, self.style):
            return []
        return ["the model's forward has no edge_weight argument, so it is given none"]


def loaded_model(
    factory: Callable[..., nn.Module], checkpoint: Checkpoint, n_features: int, n_classes: int, **others: object
) -> nn.Module:
    """Give the factory those of its required arguments that have the usual names, and the model its weights."""
    known = dict.fromkeys(_WIDTH_IN.split(), n_features) | dict.fromkeys(_WIDTH_OUT.split(), n_classes) | others
    called = getattr(factory, "__name__", "the factory")
    with users_code(f"Calling {called}"):
        parameters = inspect.signature(factory).parameters
        asked = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
        model = factory(**{name: known[name] for name in asked if name in known})
    if not isinstance(model, nn.Module):
        raise InputError(f"{called} returns {type(model).__name__}.", "Return a torch.nn.Module.")
    _load(model, checkpoint)
    return model


def checked_logits(logits: Tensor, n_nodes: int, dataset: Dataset) -> Tensor:
    logits = logits[:, None] if logits.ndim == 1 else logits
    if logits.shape not in [(n_nodes, width) for width in output_widths(dataset)]:
        raise MismatchError(
            f"The model returns shape {tuple(logits.shape)}, but {dataset.name} has {n_nodes:,} nodes and "
            f"{dataset.n_classes} classes.",
            "Return one row of logits for each node.",
        )
    return logits.float()


def _load(model: nn.Module, checkpoint: Checkpoint) -> None:
    """Load every weight. The checkpoint's keys may all carry a prefix, such as Lightning's `model.`.

    The class may or may not apply weight_norm itself, and may hold the average of its weights as a module.
    """
    state = model.state_dict()
    keys = {without_wrappers(key): key for key in without_counters(state, "")}
    for weights in (checkpoint.stored, checkpoint.stored | checkpoint.inner_copies, checkpoint.weights):
        while weights.keys() != keys.keys() and len({k.partition(".")[0] for k in weights}) == 1 and "" not in weights:
            weights = {key.partition(".")[2]: value for key, value in weights.items()}
        if weights.keys() == keys.keys():
            with users_code(f"Loading {checkpoint.name} into the model"):
                model.load_state_dict(state | {keys[key]: value for key, value in weights.items()})
            return
    missing, extra = keys.keys() - checkpoint.stored.keys(), checkpoint.stored.keys() - keys.keys()
    raise MismatchError(
        f"{checkpoint.name} does not fit the model. Missing: {some(sorted(missing)) or 'nothing'}. Left over: "
        f"{some(sorted(extra)) or 'nothing'}.",
        "Build the model with the arguments that it was trained with.",
    )
