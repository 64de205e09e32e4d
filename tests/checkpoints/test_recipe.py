import pytest

from bridge.checkpoints.hyperparameters import saved_settings
from bridge.checkpoints.recipe import SETTINGS, parsed, read_recipe_file, recipe_file, spelled
from bridge.core import InputError
from bridge.models.stack import ACTIVATIONS


def test_every_choice_survives_being_typed_and_being_saved():
    for name, setting in SETTINGS.items():
        for choice in setting.choices:
            assert parsed(name, spelled(choice)) == choice
            assert read_recipe_file(recipe_file({name: choice}).encode(), "r.json") == {name: choice}


def test_numbers_and_lists_survive_a_recipe_file():
    settings = {"hops": 10, "alpha": 0.25, "layer_order": ("enc:linear", "conv1"), "weights_key": "ema"}
    assert read_recipe_file(recipe_file(settings).encode(), "r.json") == settings


def test_every_activation_on_offer_can_be_computed():
    assert set(SETTINGS["activation"].choices) == set(ACTIVATIONS)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("dropout", "0.5", "no setting 'dropout'"),
        ("activation", "prelu", "Choose from relu, elu"),
        ("hops", "2.5", "whole number from 0 to 100"),
        ("hops", 10**9, "whole number from 0 to 100"),
        ("alpha", "nan", "number from 0 to 1"),
    ],
)
def test_a_bad_setting_is_refused_with_the_choices(name, value, cause):
    with pytest.raises(InputError, match=cause):
        parsed(name, value)


@pytest.mark.parametrize("content", [b"\xff\x00", b"[]", b"3", b'{"self_loops": true}', b"[" * 100_000], ids=len)
def test_another_file_is_not_taken_for_a_recipe(content):
    with pytest.raises(InputError, match=r"r\.json is not a recipe"):
        read_recipe_file(content, "r.json")


def test_only_hyperparameters_with_one_meaning_are_taken():
    saved = {"selfLoop": 1, "normalize_features": True, "act": "ELU", "aggr": "lstm", "normalize": True, "k": 3}
    assert saved_settings(saved) == {"self_loops": True, "feature_norm": "row", "activation": "elu"}


def test_only_their_own_argument_stops_pygs_layers_from_adding_loops():
    assert saved_settings({"self_loop": False}, layers_add_loops=True) == {}
    assert saved_settings({"add_self_loops": False}, layers_add_loops=True) == {"self_loops": False}


def test_row_in_a_recipe_of_version_1_still_divides_by_the_sum_with_no_shift():
    content = recipe_file({"feature_norm": "row"}).replace('"version": 2', '"version": 1').encode()
    assert read_recipe_file(content, "r.json")["feature_norm"] == "row-sum"
