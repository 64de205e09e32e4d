"""Each setting of a recipe as a question about the user's script, and each value as an answer in their words."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from bridge.checkpoints.recipe import Recipe
from bridge.core import Option, Question


@dataclass(frozen=True)
class Wording:
    question: str
    look_for: str
    answers: Mapping[str, str] = field(default_factory=dict)  # by the value as it is typed
    pattern: str = "{}"  # for any other value


_ACTIVATIONS = {
    "relu": "ReLU",
    "elu": "ELU",
    "gelu": "GELU",
    "leaky_relu": "Leaky ReLU",
    "leaky_relu_0.2": "Leaky ReLU with slope 0.2",
    "silu": "SiLU",
    "selu": "SELU",
    "mish": "Mish",
    "softplus": "Softplus",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "none": "No activation",
}

WORDINGS = {
    "feature_norm": Wording(
        "How did your script scale the node features?",
        "Look for NormalizeFeatures, F.normalize, StandardScaler, or a division by x.sum(1). DGL's loaders make each "
        "row of Cora, CiteSeer and PubMed sum to 1 by themselves.",
        {
            "none": "Raw features",
            "row": "Each row sums to 1",
            "row-sum": "Each row divided by its sum",
            "row-shifted": "PyG's NormalizeFeatures",
            "l1": "Each row divided by its L1 norm",
            "l2": "Each row divided by its L2 norm",
            "standard": "Standardised on all nodes",
            "standard-train": "Standardised on train",
            "minmax": "Each column from 0 to 1",
        },
    ),
    "self_loops": Wording(
        "Did your script add self-loops?",
        "Look for add_self_loop, AddSelfLoop or adj + eye. PyG's GCNConv, GATConv, SGConv and APPNP add them by "
        "themselves, unless they are given add_self_loops=False.",
        {
            "yes": "Self-loops",
            "no": "No self-loops",
            "extra": "Self-loops on top of those in the data",
            "double": "Self-loops of weight 2 (improved=True)",
            "per-layer": "Self-loops only inside PyG's layers",
        },
    ),
    "activation": Wording(
        "Which activation does your model use between its layers?",
        "Look in forward for F.relu or the like, or for an act= or activation= argument.",
        _ACTIVATIONS,
    ),
    "aggregator": Wording(
        "How do your layers combine a node's neighbours?",
        "Look for aggr= or aggregator_type= where the layers are made. Without it, SAGEConv takes the mean and "
        "GINConv the sum.",
        {"per-layer": "Each layer's default aggregator"},
        "The {} of the neighbours",
    ),
    "adjacency_norm": Wording(
        "How did your script normalise the adjacency?",
        "Look for norm= in DGL's GraphConv, normalize= in PyG's GCNConv, or the line that divides adj by the degrees.",
        {
            "sym": "Symmetric, the library's default",
            "sym-in": "Symmetric by in-degrees, as in PyG",
            "row": "Rows sum to 1 (norm='right')",
            "column": "Columns sum to 1 (norm='left')",
            "none": "Not normalised",
        },
    ),
    "residual": Wording(
        "Does your model add a layer's input to its output?",
        "Look in forward for a line such as x = x + F.relu(conv(x)).",
        {
            "no": "No residual connection",
            "yes": "Input added after the activation",
            "before-activation": "Input added before the activation",
        },
    ),
    "attention_residual": Wording(
        "Were your attention layers made with residual=True?",
        "Look at the arguments of each GATConv or GATv2Conv whose input and output are equally wide.",
        {"yes": "With residual=True", "no": "Without residual=True"},
    ),
    "negative_slope": Wording(
        "Which negative_slope do your attention layers use?",
        "Look at the arguments of GATConv or GATv2Conv. Without one it is 0.2.",
        pattern="Slope {}",
    ),
    "jk": Wording(
        "Does your model's head see the outputs of all its graph layers?",
        "Look for jk= or JumpingKnowledge.",
        {"none": "Only the last layer's output"},
        "The {} over the layers",
    ),
    "propagation": Wording(
        "Does your model use the graph, beside its Linear layers?",
        "Look for APPNP after them, or for SGConv or features that are multiplied by the adjacency before them.",
        {"none": "No propagation", "appnp": "APPNP on the output", "sgc": "Features smoothed first, as in SGC"},
    ),
    "hops": Wording(
        "How many steps of propagation does your model take?", "Look for K= or k= in APPNP or SGConv.", {}, "K = {}"
    ),
    "alpha": Wording("Which alpha does your APPNP use?", "Look at its second argument, after K.", {}, "Alpha {}"),
    "l2_norm": Wording(
        "Does your model scale each node's hidden vector to length 1?",
        "Look for normalize=True in SAGEConv, or for F.normalize in forward.",
        {
            "none": "No L2 normalisation",
            "layers": "L2 in every graph layer (normalize=True)",
            "hidden": "L2 after each activation",
        },
    ),
    "mirror_edges": Wording(
        "Did your script make the graph undirected?",
        "Look for to_undirected, ToUndirected, to_bidirected, add_reverse_edges or adj + adj.T.",
        {"yes": "Undirected", "no": "Edges one way, as the file lists them"},
    ),
    "reverse_edges": Wording(
        "Which way do messages pass in your model?",
        "Look for flow='target_to_source', dgl.reverse, or adj @ x where adj[source, target] is 1.",
        {"no": "From source to target", "yes": "From target to source"},
    ),
    "edge_weights": Wording(
        "Did your script give the edge weights to the layers?",
        "Look for edge_weight in the calls of the layers.",
        {"yes": "With edge weights", "no": "Without edge weights"},
    ),
    "norm_position": Wording(
        "Does the norm layer come before or after the activation?",
        "Look at their order in forward, or for act_first=True.",
        {"before-activation": "Norm before the activation", "after-activation": "Norm after the activation"},
    ),
    "layer_norm": Wording(
        "Which norm layer does your model use?",
        "Look at where LayerNorm or BatchNorm is imported from, and at its arguments.",
        {
            "node": "torch's LayerNorm",
            "graph": "PyG's LayerNorm, over the graph",
            "batch": "BatchNorm without running statistics",
        },
    ),
    "input_activation": Wording(
        "Is there an activation between the input Linear and the first graph layer?",
        "Look at the first lines of forward.",
        {"yes": "Activation after the input Linear", "no": "None after the input Linear"},
    ),
    "head_activation": Wording(
        "Is there an activation between the last graph layer and the head?",
        "Look at the last lines of forward.",
        {"yes": "Activation before the head", "no": "None before the head"},
    ),
    "output_activation": Wording(
        "Does the activation follow the last layer too?",
        "Look at the last lines of forward. Softmax and log_softmax do not count.",
        {"yes": "Activation after the last layer", "no": "None after the last layer"},
    ),
    "gin_activation": Wording(
        "Which activation is inside your GIN layers?",
        "Look at the network that is given to GINConv.",
        {value: f"{words} inside GIN" for value, words in _ACTIVATIONS.items()},
    ),
    "layer_order": Wording(
        "In which order do your layers run, and what are they?",
        "Look in forward. After a colon stands what a layer is taken for, where its keys allow several types.",
    ),
    "weights_key": Wording(
        "Which of the file's sets of weights did your script evaluate?",
        "Look at the dict that it gives to torch.save, and at which model it tests.",
        pattern="The weights under {}",
    ),
}


def question(setting: str, values: Iterable[str]) -> Question:
    """Ask which of these values, as they are typed, the script used."""
    wording = WORDINGS[setting]
    options = tuple(Option(value, answer(setting, value), flag(setting, value)) for value in values)
    return Question(setting, wording.question, wording.look_for, options)


def answer(setting: str, value: str) -> str:
    wording = WORDINGS[setting]
    return wording.answers.get(value) or wording.pattern.format(value)


def flag(setting: str, value: str) -> str:
    """Spell out the flag that gives a setting this value.

    >>> flag("self_loops", "no"), flag("self_loops", "extra"), flag("weights_key", "best model")
    ('--no-self-loops', '--set self_loops=extra', "--weights-key 'best model'")
    """
    name = setting.replace("_", "-")
    if not isinstance(getattr(Recipe, setting), bool):
        return f"--{name} {shlex.quote(value)}"
    return {"yes": f"--{name}", "no": f"--no-{name}"}.get(value, f"--set {setting}={value}")
