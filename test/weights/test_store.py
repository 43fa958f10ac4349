import json

import pytest
import torch
from safetensors.torch import save_file

from rgbt_tracker_ros.tracking.step.filters.feature_network import Architecture
from rgbt_tracker_ros.weights import store, weight_files


@pytest.mark.parametrize("architecture", [Architecture(), Architecture("dcfnet", 8, 4, "dff", shared=True)])
def test_weights_come_back_with_their_architecture_and_provenance(tmp_path, architecture):
    network = store.untrained_network(3, architecture)
    store.save_network(tmp_path / "w", network, {"seed": 3})
    loaded = store.load_network(tmp_path / "w")
    assert loaded.architecture == architecture
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)
    assert weight_files.read_provenance(tmp_path / "w") == {"seed": 3}


def test_a_seed_decides_the_file_and_leaves_the_global_generator_alone(tmp_path):
    before = torch.get_rng_state()
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        store.save_network(tmp_path / name, store.untrained_network(seed))
    a, b, c = (weight_files.weights_hash(tmp_path / name) for name in "abc")
    assert a == b != c
    assert torch.equal(before, torch.get_rng_state())


def write_with_header(path, tensors=None, **header):
    header = {"kind": "weights", "format_version": 1, "architecture": {}} | header
    save_file(tensors or store.untrained_network().state_dict(), path, {"rgbt_tracker_ros": json.dumps(header)})


def write_not_finite(path):
    write_with_header(path, {name: t * float("nan") for name, t in store.untrained_network().state_dict().items()})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: path.write_bytes(weight_files.resolve_weights().read_bytes()[:-100]), "truncated"),
        (lambda path: torch.save({"a": torch.ones(1)}, path), "not a safetensors file"),
        (lambda path: save_file({"a": torch.ones(1)}, path), "not a weights file"),
        (lambda path: write_with_header(path, kind="checkpoint"), "not a weights file"),
        (lambda path: write_with_header(path, format_version=2), "upgrade"),
        (lambda path: write_with_header(path, architecture={"backbone": "vit"}), "architecture"),
        (lambda path: write_with_header(path, architecture={"width": 5}), "do not fit"),
        (write_not_finite, "not finite"),
    ],
)
def test_a_bad_file_is_refused_in_one_line_that_names_it(tmp_path, make, cause):
    path = tmp_path / "bad.safetensors"
    make(path)
    with pytest.raises(ValueError, match=cause) as error:
        store.load_network(path)
    assert str(path) in str(error.value)
    assert "\n" not in str(error.value)


def test_a_bare_name_means_a_shipped_model_unless_such_a_file_is_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        weight_files.resolve_weights("rgbt.safetensors")
        == weight_files.resolve_weights(None)
        == weight_files.resolve_weights("")
    )
    assert not weight_files.resolve_weights("./rgbt.safetensors").exists()
    (tmp_path / "rgbt.safetensors").touch()
    assert weight_files.resolve_weights("rgbt.safetensors").resolve() == tmp_path / "rgbt.safetensors"
