"""The usual names of columns and arrays, in any case and with any separators. A new spelling goes here."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Self

from bridge.core import AmbiguousError, some

NONE = "none"  # in place of a column's name: do not use any


class Aliases(tuple[str, ...]):
    """The names of one role, in tiers. A name in an earlier tier wins, and two names in one tier are ambiguous.

    >>> LABELS.find(["class", "data.y", "score"]), LABELS.matches("True Label")
    ('data.y', True)
    """

    role: str
    option: str  # that chooses the column

    def __new__(cls, role: str, *tiers: str, option: str = "") -> Self:
        aliases = super().__new__(cls, tiers)
        aliases.role, aliases.option = role, option
        return aliases

    def matches(self, name: str) -> bool:
        return any(key(name) in tier.split() for tier in self)

    def find(self, names: Iterable[str]) -> str | None:
        """In a nested name such as `data.y`, the last part is enough."""
        spellings = {name: {key(name), last_key(name)} for name in names}
        for words in map(str.split, self):
            found = [name for name, keys in spellings.items() if keys.intersection(words)]
            if len(found) > 1:
                hint, options = ("Choose one.", [self.option]) if self.option else ("Keep only one of them.", [])
                raise AmbiguousError(
                    f"Each of {some(map(repr, found))} could be the {self.role}.", hint, options=options
                )
            if found:
                return found[0]
        return None


@lru_cache(maxsize=2**15)
def key(name: str) -> str:
    """Spell a name one way.

    >>> key(" Node ID"), key("nodeId"), key("P(class 1)")
    ('node_id', 'node_id', 'p_class_1')
    """
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")


def last_key(name: str) -> str:
    return key(name.rpartition(".")[2])


def words_in(name: str) -> set[str]:
    return set(key(name).split("_"))


# Ids
NODE_IDS = Aliases(
    "node ids",
    "node_id node_ids nodeid node nodes node_index node_idx node_indices nid nids n_id vertex vertex_id node_name",
    option="--ids",
)
ROW_IDS = Aliases("ids", "id ids idx indices")
IDS = Aliases("node ids", *NODE_IDS, *ROW_IDS, option="--ids")
GRAPH_IDS = Aliases("graph ids", "graph_id graph_ids graph graph_idx graph_index graph_name gid", option="--ids")
PANDAS_INDEX = Aliases("index", "index unnamed_0 level_0")
INDEX_WORDS = {"idx", "index", "indices", "unnamed", "level"}  # of what may be row numbers; the last two are pandas'
SERIAL_NUMBER = re.compile(r".+_(no|nr|num|number|ref|reference|key|code)")
SECOND_ID = re.compile(r"(.+_)?(ids?|idx|index|key|row|serial|phone|ssn|mrn|isbn|sku|pmid)(_?(no|nr|num|number))?")
LOOSE_SECOND_ID = re.compile(r".*id|(.+_)?(no|nr|code|node|account)|(account|customer|user|record)_(num|number)")

# Labels
_PLAIN_LABELS = "label labels y node_label node_labels label_id"
_CLASSES = "class classes category class_id class_label outcome"
LABELS = Aliases(
    "labels",
    "y_true ytrue true_label true_labels true_class true_y ground_truth groundtruth gt truth true actual actual_label "
    "actual_class gold gold_label label_true",
    _PLAIN_LABELS,
    "target targets y_test",
    _CLASSES,
    option="--labels",
)
_TRUE_VALUES = "true_value true_values actual_value target_value observed measured"
_LINK_LABELS = "edge_labels link linked connected is_link is_edge has_edge exists rating"
TRUE_VALUES = Aliases("labels", *LABELS, _TRUE_VALUES, option="--labels")
_RELEVANCE = "relevant is_relevant relevance"
PAIR_LABELS = Aliases("labels", "edge_label", *LABELS, _LINK_LABELS, _RELEVANCE, option="--labels")  # PyG has y too
GRAPH_LABELS = Aliases("labels", "graph_label", *LABELS, "graph_labels", option="--labels")
NODE_LABELS = Aliases("labels", *LABELS, option="--dataset-labels")
NODE_TABLE_LABELS = Aliases("labels", "label labels", *LABELS, option="--dataset-labels")  # y may be a coordinate
EDGE_LABELS = Aliases("edge labels", "edge_label edge_labels edge_y edge_target edge_targets")
EDGE_TABLE_LABELS = Aliases(
    "edge labels", *EDGE_LABELS, "label labels y", "class rating", "sign", option="--dataset-labels"
)
OFTEN_PREDICTED = Aliases("labels", "target targets", _CLASSES)  # a submission has its predictions under these
SOMETIMES_PREDICTED = Aliases("labels", *OFTEN_PREDICTED, _PLAIN_LABELS, "edge_label graph_label link is_link")
CLASS_NAMES = Aliases("class names", "class_names label_names target_names classnames")
TRUTH_WORDS = {"actual", "true", "truth", "observed"}  # in a longer name, unless one of the next is too
OUTPUT_WORDS = {"pred", "predicted", "prob", "probability", "score"}
TARGET_COLUMN = re.compile(r"(label|target|y)(_.+|\d+)")
LABEL_COPY = re.compile(r"(.+_)?(label|class|target|category|y)(_.+)?")
_OF_LABELS = r"(?:(?:y|y_true|labels?|targets?|tasks?|loss|sample|eval)_)"
PRESENT_MASK = re.compile(
    rf"{_OF_LABELS}?(?:is_|has_)?(?:w|weights?|masks?|valid|validity|observed|obs|present|available|known|measured"
    r"|labell?ed|not_nan|not_missing)(?:_(?:masks?|matrix|labels?|targets?|y))?|has_(?:labels?|targets?|y)"
)
ABSENT_MASK = re.compile(rf"{_OF_LABELS}?(?:is_?)?(?:missing|nan|na|null|ignored?|invalid|unlabell?ed)(?:_masks?)?")

# Scores. Of several kinds, the first that a file has is used: logits lose the least.
SCORE_PREFIXES = {
    "logits": r"logits?",
    "log-probabilities": r"log[\W_]?(?:probabilit(?:y|ies)|probas?|probs?|softmax|p)",
    "probabilities": r"probabilit(?:y|ies)|probas?|probs?|softmax|sigmoid|p",
    "scores": r"scores?|outputs?|out|predictions?|preds?|y[\W_]?hat|class|column|array|arr",
}
SCORES_OF_A_SPLIT = (
    "logits logit log_probs probs prob probabilities scores out output outputs pred preds predictions y_pred"
)
OUTCOMES = {"pos": 1, "positive": 1, "neg": 0, "negative": 0}
_PREDICTIONS = "prediction predictions pred preds predicted y_pred ypred y_hat yhat"
PREDICTED_LABELS = Aliases(
    "predicted classes", "pred_label pred_labels predicted_label predicted_labels pred_class predicted_class label_pred"
)
HARD_PREDICTIONS = Aliases("predicted classes", *PREDICTED_LABELS, f"{_PREDICTIONS} argmax", option="--scores")
PREDICTED_VALUES = Aliases("predictions", f"{_PREDICTIONS} predicted_value pred_value estimate", option="--scores")
NOT_SCORES = re.compile(r"emb|feat|hidden|unnamed|^[xhzf]$")
# What follows a prefix in a column that is no class's score, as in prob_max.
SUMMARIES = {"max", "min", "mean", "std", "sum", "top", "top1", "true", "correct", "pred", "predicted", "label"}
SUMMARIES |= {"margin", "entropy", "diff", "value", "degree", "trueclass", "predclass", "predictedclass"}
SUMMARIES |= {"norm", "gap", "total", "avg", "var", "top2", "uncertainty", "rank", "loss", "calibrated", "temperature"}
OF_THE_WINNER = {"highest", "best", "argmax", "maximum", "winning", "winner", "chosen", "confidence", "class"}
OF_ANY_SCORE = {"true", "pred", "predicted", "label", "class", "value", "confidence", "calibrated", "mean", "avg"}
# Words before or after a target's name, as in true_mass and price_pred.
TRUE_AFFIX = r"y[\W_]?true|true|truth|actual|labels?|targets?|gt|y"
PREDICTED_AFFIX = r"y[\W_]?pred|y[\W_]?hat|predicted|predictions?|preds?"
SCORE_AFFIXES = (r"logits?", r"probabilit(?:y|ies)|probas?|probs?|p", r"scores?|outputs?|out", PREDICTED_AFFIX)
SPREADS = {"std", "sd", "var", "sigma", "lower", "upper", "low", "high", "min", "max", "error", "uncertainty"}

# Splits
SPLIT_COLUMN = Aliases("split column", "split splits split_name data_split", option="--split-column")
LOOSE_SPLIT_COLUMN = Aliases("split column", "set subset partition part phase stage mask", option="--split-column")
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "tr", "trn"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev", "va"], "val"),
    **dict.fromkeys(["test", "testing", "te", "tst"], "test"),
}
AROUND_SPLIT = r"masks?|idx|idxs|index|indexes|indices|inds?|ids?|nids?|nodes?|sets?|splits?|is|in|data|ndata"
SIGNS_OF_A_SPLIT = {"train", "training", "val", "valid", "test", "split", "fold", "kfold", "mask", "holdout", "heldout"}

# Graphs
EDGES = Aliases("edges", "edge_index edges edge_list edgelist links")
EDGE_WEIGHTS = Aliases(
    "edge weights", "edge_weight edge_weights", "weight weights w", "edge_attr", option="--dataset-weights"
)
EDGE_TABLE_WEIGHTS = Aliases("edge weights", *EDGE_WEIGHTS, "column_2 2", option="--dataset-weights")
NODE_TYPES = Aliases("node types", "node_type node_types ntype ntypes", option="--dataset-types")
EDGE_TYPES = Aliases("edge types", "edge_type edge_types etype etypes", "relation rel", option="--dataset-types")
LOOSE_TYPES = Aliases("types", "entity_type relation_type rel_type relationship predicate", "type", "kind")
NODE_GROUPS = Aliases("groups", "split_group cv_group", "scaffold scaffold_id", "groups")  # group may be anything
EMBEDDINGS = Aliases("embeddings", "embeddings embedding emb embs hidden")
FEATURES = Aliases("features", "node_features node_feat node_feats features feature feat feats x attributes node_attr")
FEATURE_NAMES = Aliases("feature names", "feature_names feat_names x_names")
FEATURE_COLUMN = re.compile(r"(x|f|w|feat|feature|attr)_?\d+|feat(ure)?_.+")
JOINED_FEATURES = re.compile(r"(node_)?(feat|feature|emb|embedding|vec|vector)s?|x")
EDGE_TABLE_ENDS = (
    "source/target src/dst src/tgt src/dest source/destination from/to u/v row/col head/tail start/end node_1/node_2 "
    "node1/node2 id_1/id_2 id1/id2 subject/object column_0/column_1 0/1"
)

# The pairs of a predictions file
PAIRS = Aliases("pairs", "edge_label_index pairs node_pairs", option="--pairs")
PAIRS_OR_EDGES = Aliases("pairs", *PAIRS, *EDGES, option="--pairs")
TIMES = Aliases("times", "time timestamp time_step timestep datetime date ts", "created_at event_time", option="--time")
NODE_TIMES = Aliases("times", "node_time node_times node_timestamp node_year")
EDGE_TIMES = Aliases("edge times", "edge_time edge_times edge_timestamp edge_timestamps edge_year")
EDGE_TABLE_TIMES = Aliases("edge times", *EDGE_TIMES, "t")  # as in PyG's TemporalData
RANK_GROUPS = Aliases("ranking groups", "rank_group query_id qid")
GROUPS = Aliases("ranking groups", *RANK_GROUPS, "group groups group_id query", option="--groups")
FIRST_END = Aliases("sources", "source src from head u node1 node_1 node_a")
SECOND_END = Aliases("targets", "target dst tgt dest destination to tail v node2 node_2 node_b")
ENDS_OF_ONE_KIND = (
    "row/col row/column rows/cols i/j a/b h/t s/t s/d left/right first/second start/end sender/receiver "
    "sender/recipient senders/receivers citing/cited follower/followee follower/followed parent/child "
    "subject/object origin/destination orig/dest caller/callee payer/payee user/friend"
)
ENDS_OF_TWO_KINDS = {
    "user uid customer buyer member reviewer": "item iid product movie book song track artist ad article business game",
    "drug compound chemical ligand molecule": "disease protein gene",
    "gene protein mirna lncrna": "disease",
    "author": "paper",
    "query": "doc document candidate",
}
ENDS_OF_PAYMENTS = ("user customer buyer client card account", "merchant shop store seller device ip")  # only as edges
END_NOUNS = {"id", "idx", "index", "node", "vertex", "name", "entity", "user", "item", "author", "account", "person"}
END_NOUNS |= {"protein", "gene", "drug", "paper"}
END_PLACES = "1/2 0/1 a/b i/j u/v x/y left/right from/to src/dst source/target head/tail first/second"  # as in drug_a
ID_WORDS = {"id", "ids", "idx", "index", "node", "nid", "name"}


def pairs_in(names: str) -> list[list[str]]:
    return [pair.split("/") for pair in names.split()]
