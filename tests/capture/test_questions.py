"""What a script leaves open about a checkpoint is asked or refused, and never scored."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from bridge.capture.captured import CapturedScript
from bridge.capture.messages import Script
from bridge.core import MismatchError, UnsupportedError
from bridge.core.errors import ScriptError
from bridge.datasets.splits import SplitChoice
from bridge.evaluation.expectations import with_expectations
from bridge.evaluation.expected_scores import parse_expected
from bridge.evaluation.scripted import evaluate_with_script
from bridge.evaluation.unsettled import assumptions
from bridge.io.source import Source
from bridge.metrics.by_split import metric_value, metrics_by_split
from tests.capture.checking import assert_is_true, train

pytestmark = pytest.mark.slow


def captured(path, *arguments):
    return closing(CapturedScript(Script(Path(path), arguments)))


def evaluate(script, name="model.pt", **options):
    return evaluate_with_script(Source.at(name), script, **options)


def assert_asks_for_the_split(run):
    assert (run.origin.trust, run.origin.questions[0].setting) == ("unsettled", "split")
    assert np.isnan(metric_value(run, "test", "accuracy"))


def test_the_keys_choose_the_model_and_the_scripts_own_file_names_the_split(folder):
    train("several_models.py")
    shutil.copy("width8_run3.pt", "renamed.pt")
    torch.save(torch.nn.Linear(2, 2).state_dict(), "other.pt")
    with captured("several_models.py") as script:
        for name in ("width4_run2", "width16_run1", "width8_run3"):  # the script counts its runs from 1
            assert_is_true(evaluate(script, f"{name}.pt"), name)
        assert_asks_for_the_split(asked := evaluate(script, "renamed.pt"))
        assert [option.value for option in asked.origin.questions[0].options] == ["0", "1", "2", "own"]
        assert_is_true(evaluate(script, "renamed.pt", split=SplitChoice(2)), "width8_run3")
        with pytest.raises(MismatchError, match=r"other\.pt: It does not fit the script's GCN"):
            evaluate(script, "other.pt")


def test_a_split_without_a_seed_is_never_scored_but_a_saved_one_is(folder):
    train("with_options.py")
    parts = torch.randperm(300, generator=torch.Generator().manual_seed(0)) % 5
    masks = {"train_mask": parts == 0, "val_mask": parts == 1, "test_mask": parts > 1}
    torch.save(masks, "split.pt")
    torch.save({"model": torch.load("model.pt"), **masks}, "with_masks.pt")
    with captured("with_options.py", "--draws", "split") as script:
        assert_asks_for_the_split(run := evaluate(script))
        assert assumptions(run) == []
        lucky = parse_expected(f"test.accuracy={metrics_by_split(run)['test'].value('accuracy'):.4f}")
        assert_asks_for_the_split(with_expectations(run, [lucky]))
        assert_is_true(evaluate(script, split=SplitChoice(file=Source.at("split.pt"))))
        assert_is_true(evaluate(script, "with_masks.pt"))


def test_options_that_the_checkpoint_was_trained_with_are_missed(folder):
    train("with_options.py", "--seed", "5", "--lr", "0.02")
    shutil.copy("with_args.pt", "other_seed.pt")
    saved = torch.load("with_args.pt", weights_only=False)
    saved["args"].hops = 2
    torch.save(saved, "other_hops.pt")
    with captured("with_options.py") as script:
        assert_asks_for_the_split(run := evaluate(script, "other_seed.pt"))
        assert run.origin.questions[0].options[0].flag == "-- --seed 5"
        assert_asks_for_the_split(evaluate(script))  # it names no seed, but does not look trained on this split
        with pytest.raises(MismatchError, match="hops=2, and not 1"):
            evaluate(script, "other_hops.pt")
    with captured("with_options.py", "--seed", "5") as script:
        assert_is_true(run := evaluate(script, "other_seed.pt"))
        assert run.origin.trust == "verified"


def test_options_that_only_a_name_or_a_saved_score_shows_are_missed(folder):
    saving = "accuracy = (out[val_mask].argmax(1) == y[val_mask]).float().mean()\n"
    saving += "torch.save({'model': model.state_dict(), 'val_acc': accuracy}, 'scored.pt')\n"
    saving += "torch.save(model.state_dict(), f'gcn_{args.scale}.pt')\n"
    source = (
        Path("with_options.py")
        .read_text()
        .replace("adj = ", "x = x - args.scale * x.roll(1, 1)\ntorch.manual_seed(0)\nadj = ")
    )
    option = "parser.add_argument('--scale', type=float, default=0.0)\nargs = "
    Path("with_options.py").write_text(source.replace("args = ", option) + saving)
    train("with_options.py", "--scale", "2.5")
    Path("scale=2.5").mkdir()
    names = [shutil.copy("model.pt", name) for name in ("gcn_scale2.5_hops1.pt", "scale=2.5/model.pt")]
    with captured("with_options.py", "--scale", "2.5", "--seed", "0") as script:
        for name in (*names, "gcn_2.5.pt", "scored.pt"):
            assert_is_true(evaluate(script, name))
    with captured("with_options.py") as script:
        for name in (*names, "gcn_2.5.pt"):
            with pytest.raises(MismatchError, match=r"scale=2\.5, and not 0\.0"):
                evaluate(script, name)
        with pytest.raises(MismatchError, match="holds val_acc"):
            evaluate(script, "scored.pt")
        train("with_options.py")
        assert_is_true(evaluate(script, "scored.pt"))


@pytest.mark.parametrize(
    ("name", "arguments"), [("pyg_graphs.py", ()), ("pyg_graphs.py", ("regression",)), ("link_predictor.py", ())]
)
def test_a_split_of_graphs_or_links_is_not_assumed_to_have_the_default_seed(folder, name, arguments):
    options = "parser = argparse.ArgumentParser()\nparser.add_argument('--seed', type=int, default=0)\n"
    seeded = Path(name).read_text().replace("manual_seed(0)", "manual_seed(args.seed)")
    Path(name).write_text(f"import argparse\n{options}args = parser.parse_known_args()[0]\n{seeded}")
    train(name, *arguments, "--seed", "5")
    with captured(name, *arguments) as script:
        origin = evaluate(script).origin
        assert (origin.trust, origin.questions[0].setting) == ("unsettled", "split")
        train(name, *arguments)
        shutil.copy("model.pt", "model_seed0.pt")
        assert_is_true(evaluate(script, "model_seed0.pt"))
    train(name, *arguments, "--seed", "5")
    with captured(name, *arguments, "--seed", "5") as script:
        assert_is_true(evaluate(script))


def test_the_default_seed_is_inferred_from_the_fit_to_its_train_nodes(folder):
    train("with_options.py")
    with captured("with_options.py") as script:
        assert_is_true(run := evaluate(script))
        assert run.origin.trust == "verified"


def test_plain_and_averaged_weights_are_a_question(folder):
    train("with_options.py")
    weights = torch.load("model.pt")
    torch.save({"model": weights, "ema": {key: tensor.flip(0) for key, tensor in weights.items()}}, "both.pt")
    with captured("with_options.py", "--seed", "0") as script:
        assert [question.setting for question in evaluate(script, "both.pt").origin.questions] == ["weights_key"]
        assert_is_true(evaluate(script, "both.pt", choices={"weights_key": "model"}))


def test_features_without_a_seed_are_refused(folder):
    train("with_options.py", "--draws", "features")
    with captured("with_options.py", "--draws", "features") as script, pytest.raises(UnsupportedError, match="seed"):
        evaluate(script)


def test_classes_that_are_numbered_through_a_set_are_put_in_the_checkpoints_order(folder):
    train("with_options.py", "--draws", "class-order")
    weights = torch.load("model.pt")
    with captured("with_options.py", "--seed", "0", "--draws", "class-order") as script:
        for shift in range(3):  # as other processes would have numbered them
            torch.save({key: t.roll(shift, 0) if "second" in key else t for key, t in weights.items()}, "rolled.pt")
            assert_is_true(evaluate(script, "rolled.pt"))


def test_a_test_loop_that_fails_halfway_is_not_scored(folder):
    source = Path("pyg_graphs.py").read_text()
    failing = "        assert len(test_loader.dataset) != 25 or len(outputs) < 2\n        outputs.append("
    Path("pyg_graphs.py").write_text(source.replace("        outputs.append(", failing))
    with pytest.raises(ScriptError, match="failed before"):
        captured("pyg_graphs.py", "regression")


def test_a_part_of_the_model_is_refused(folder):
    train("link_predictor.py")
    with captured("link_predictor.py") as script, pytest.raises(MismatchError, match="only a part"):
        evaluate(script, "encoder.pt")
