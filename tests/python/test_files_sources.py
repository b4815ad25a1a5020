"""Sharded checkpoints, metadata, and loading from bytes and open files."""

import io
import json
import os

import huggingface_hub
import pytest
import safetensors.torch
import torch
from torch import nn, randn

import rushlight
from oracle import assert_matches

INDEX = "model.safetensors.index.json"


def into_bytes(write, *arguments, **options):
    write(*arguments, file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def layer():
    return nn.Linear(3, 2)


@pytest.fixture(scope="module")
def archive(layer):
    return into_bytes(torch.jit.save, torch.jit.script(layer))


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, io.BytesIO])
def test_contents_load_as_a_file_would(form, layer, archive):
    x, state = randn(3), dict(layer.state_dict())
    assert_matches(rushlight.load(form(archive))(x), layer(x))
    for zipped in (True, False):
        checkpoint = into_bytes(torch.save, state, _use_new_zipfile_serialization=zipped)
        assert_matches(rushlight.load_weights(form(checkpoint)), state, tolerance=0)
    tensors = safetensors.torch.save(state, {"é": "note"})
    assert rushlight.load_metadata(form(tensors)) == {"é": "note"}
    ours = rushlight.nn.Linear(3, 2)
    ours.load_state_dict(form(tensors))
    assert_matches(ours(x).detach(), layer(x))


def test_contents_are_copied_and_not_counted(layer, archive):
    contents, x = bytearray(archive), randn(3)
    model = rushlight.load(contents)
    contents[:] = b"?"
    assert_matches(model(x), layer(x))
    large = into_bytes(torch.jit.save, torch.jit.script(nn.Linear(512, 512)))
    assert rushlight.load(large, max_memory=1 << 18).weight.shape == (512, 512)


def test_an_open_file_is_read_from_its_position_and_need_not_seek(layer, archive):
    source, sink = os.pipe()
    os.write(sink, b"header" + archive)
    os.close(sink)
    with open(source, "rb") as pipe:
        pipe.read(6)
        assert_matches(rushlight.load(pipe).weight, layer.weight)


def test_bytes_may_still_be_a_path(tmp_path, layer, archive):
    (tmp_path / "m.pt").write_bytes(archive)
    assert_matches(rushlight.load(bytes(tmp_path / "m.pt")).weight, layer.weight)
    with pytest.raises(rushlight.Error, match="binary mode"), open(tmp_path / "m.pt") as text:
        rushlight.load(text)


@pytest.mark.parametrize(("contents", "message"), [(b"", "empty"), (b"<html>" * 1000, "an HTML page")])
def test_wrong_contents_are_named(contents, message):
    with pytest.raises(rushlight.FileError, match=f"^<bytes>: it is {message}"):
        rushlight.load(contents)


def test_saving_to_an_open_file(layer, archive):
    model, x = rushlight.load(archive), randn(3)
    assert_matches(torch.jit.load(io.BytesIO(into_bytes(model.save)))(x), layer(x))
    rushlight.save_weights(file := io.BytesIO(), {"x": x})
    assert_matches(torch.load(io.BytesIO(file.getvalue())), {"x": x})


def test_the_name_of_an_open_file_chooses_the_format(tmp_path):
    with open(path := tmp_path / "w.safetensors", "wb") as file:
        rushlight.save_weights(file, weights := {"x": randn(2)})
        assert_matches(safetensors.torch.load_file(path), weights)
    with open(path, "w") as text, pytest.raises(rushlight.Error, match="binary mode"):
        rushlight.save_weights(text, weights)


def test_metadata_is_saved(tmp_path):
    rushlight.save_weights(tmp_path / "w.safetensors", {"x": randn(2)}, metadata={"format": "pt"})
    with safetensors.safe_open(tmp_path / "w.safetensors", "pt") as file:
        assert file.metadata() == rushlight.load_metadata(tmp_path / "w.safetensors") == {"format": "pt"}
    with pytest.raises(rushlight.Error, match="must map names to strings"):
        rushlight.save_weights(tmp_path / "w.safetensors", {}, metadata={"step": 3})
    with pytest.raises(rushlight.Error, match=r"only a \.safetensors file holds metadata"):
        rushlight.save_weights(tmp_path / "w.pt", {}, metadata={"format": "pt"})


@pytest.mark.parametrize("safe", [True, False])
def test_shards_as_hugging_face_saves_them(tmp_path, safe):
    state = {f"layer{i}.weight": randn(4, 4).to(torch.bfloat16 if i == 1 else torch.float32) for i in range(5)}
    huggingface_hub.save_torch_state_dict(dict(state), tmp_path, max_shard_size=130, safe_serialization=safe)
    [index] = tmp_path.glob("*.index.json")
    assert len(list(tmp_path.iterdir())) > 3
    for path in (index, tmp_path):
        assert_matches(rushlight.load_weights(path), state, tolerance=0)
        metadata = rushlight.load_metadata(path)
        assert (metadata["total_size"], metadata.get("format")) == (288, "pt" if safe else None)
    with pytest.raises(rushlight.FileError, match="the index of a sharded checkpoint, not a model"):
        rushlight.load(index)
    index.unlink()
    with pytest.raises(rushlight.FileError, match=r"no index|no \.safetensors file"):
        rushlight.load_weights(tmp_path)


@pytest.fixture
def load_shards(tmp_path):
    """As in Hugging Face's cache, the index and the shards are links to files elsewhere."""
    (folder := tmp_path / "snapshot").mkdir()
    for name, keys in (("one", "ab"), ("two", "bc")):
        safetensors.torch.save_file({key: torch.tensor(list(name.encode())) for key in keys}, tmp_path / f"{name}.blob")
    for name in ("one", "two", INDEX):
        (folder / name).symlink_to(f"../{name}.blob")

    def load_shards(**places):
        (folder / INDEX).write_text(json.dumps({"weight_map": places}))
        return {key: bytes(tensor.tolist()).decode() for key, tensor in rushlight.load_weights(folder / INDEX).items()}

    return load_shards


def test_the_index_chooses_and_no_tensor_is_dropped(load_shards):
    assert list(load_shards(b="two", a="one").items()) == [("b", "two"), ("a", "one"), ("c", "two")]


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ({"a": "three"}, "the shard 'three': there is no such file"),
        ({"a": "two"}, "it places 'a' in the shard 'two', which lacks it"),
        ({"a": "one", "c": "two"}, "two shards hold 'b'"),
        ({"a": "../one.blob"}, "outside its folder"),
        ({"a": "one", "b": "./one"}, "in two ways"),
        ({"a": INDEX}, "the index of a sharded checkpoint, not a checkpoint"),
        ({"a": 1}, "the int 1"),
    ],
)
def test_a_wrong_index_is_refused(load_shards, places, message):
    with pytest.raises(rushlight.FileError, match=f"index.json: .*{message}"):
        load_shards(**places)


def test_a_shard_is_not_named_by_an_absolute_path(load_shards, tmp_path):
    with pytest.raises(rushlight.FileError, match="outside its folder"):
        load_shards(a=str(tmp_path / "one.blob"))
