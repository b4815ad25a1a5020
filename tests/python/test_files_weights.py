"""load_weights, and archives as people have them."""

import argparse
import collections
import zipfile

import pytest
import safetensors.torch
import torch
from torch import nn, randn

import rushlight
from oracle import as_torch, assert_matches

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64".split()


@pytest.fixture(params=[(True, 2), (False, 2), (True, 5)], ids=["zip", "legacy", "protocol 5"])
def save(request, tmp_path):
    def save(value):
        zipped, protocol = request.param
        torch.save(value, tmp_path / "w.pt", _use_new_zipfile_serialization=zipped, pickle_protocol=protocol)
        return tmp_path / "w.pt"

    return save


def of_every_dtype():
    return {name: (randn(2, 3) * 3).abs().to(getattr(torch, name)) for name in DTYPES}


def test_a_training_checkpoint(save):
    model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))
    optimizer = torch.optim.Adam(model.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 7])
    model(randn(4, 2)).square().sum().backward()
    optimizer.step()
    checkpoint = {
        "model": model.state_dict(),
        "parameters": list(model.parameters()),
        "optimizer": optimizer.state_dict(),
        "scheduler": scheduler.state_dict(),
        "notes": (2**40, -1.5, "é", None, 1 + 2j, collections.OrderedDict(a=[True])),
    }
    assert_matches(rushlight.load_weights(save(checkpoint)), checkpoint, tolerance=0)


def test_dtypes_and_views(save):
    whole = randn(4, 6)
    tensors = of_every_dtype() | {"views": [whole.T[1::2], whole[0].expand(2, 6), whole[1, 1], torch.zeros(0, 2)]}
    assert_matches(rushlight.load_weights(save(tensors)), tensors, tolerance=0)


def test_what_has_no_type_of_its_own(save):
    tagged = torch.ones(1)
    tagged.note = "dropped"
    loaded = rushlight.load_weights(
        save([torch.Size([2, 3]), {7}, b"ab", torch.float16, torch.device("cuda", 1), tagged])
    )
    assert_matches(loaded, [(2, 3), [7], "ab", 5, "cuda:1", torch.ones(1)])


def test_shared_storage_stays_shared(save):
    whole = torch.zeros(4)
    path = save((whole, whole[2:]))
    loaded, tail = rushlight.load_weights(path)
    as_torch(tail).add_(1)
    assert_matches(loaded, torch.tensor([0.0, 0.0, 1.0, 1.0]))
    assert_matches(rushlight.load_weights(path)[0], whole)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_changes_of_sign_that_were_put_off(save, dtype):
    z = randn(3, 4, dtype=dtype)
    views = [z, z.conj(), z.mH[1:], z._neg_view(), z.conj()._neg_view()]
    views += [z.clone().conj().imag, z.real.half()._neg_view()]
    assert_matches(rushlight.load_weights(save(views)), [x.resolve_conj().resolve_neg() for x in views], tolerance=0)


def test_an_expanded_conjugate_takes_no_more_memory(save):
    z = randn(2, dtype=torch.complex64)
    loaded = rushlight.load_weights(save([z.expand(1 << 40, 2).conj(), z[2:].conj()]))
    assert_matches([loaded[0][-1], loaded[1]], [z.conj().resolve_conj(), z[2:]], tolerance=0)


def test_safetensors(tmp_path):
    tensors = of_every_dtype()
    safetensors.torch.save_file(tensors, tmp_path / "w.bin", metadata={"format": "pt"})
    loaded = rushlight.load_weights(tmp_path / "w.bin")
    assert_matches(sorted(loaded.items()), sorted(tensors.items()), tolerance=0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: argparse.Namespace(rate=0.1), "names argparse.Namespace"),
        (lambda: torch.eye(2).to_sparse(), "sparse"),
        (lambda: torch.empty(2, device="meta"), "meta device"),
        (lambda: torch.arange(2)._neg_view(), "lazy flag 'neg'"),
        (lambda: torch.zeros(2, dtype=torch.float8_e5m2), "float8_e5m2"),
    ],
)
def test_what_is_unsupported_is_named(save, make, message):
    with pytest.raises(rushlight.UnsupportedError, match=message):
        rushlight.load_weights(save({"value": make()}))


def test_one_kind_of_file_given_for_another(save, tmp_path):
    model = nn.Linear(2, 3)
    with pytest.raises(rushlight.FileError, match=r"w\.pt: it holds a state dict \(2 tensors\), not a model"):
        rushlight.load(save(model.state_dict()))
    for read in (rushlight.load, rushlight.load_weights):
        with pytest.raises(rushlight.FileError, match=r"a whole nn\.Module"):
            read(save(model))
    torch.jit.script(model).save(tmp_path / "m.pt")
    with pytest.raises(rushlight.FileError, match="it holds a model, not a checkpoint"):
        rushlight.load_weights(tmp_path / "m.pt")


def test_every_truncation_is_refused(save):
    path = save({"w": randn(3)})
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(rushlight.Error, match=r"w\.pt: "):
            rushlight.load_weights(path)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("folder", ["", "outer/"])
@pytest.mark.parametrize("exported", [False, True])
def test_an_archive_that_was_zipped_again(tmp_path, compression, folder, exported):
    model, x, path = nn.Linear(2, 3), randn(2), tmp_path / "m.pt2"
    torch.export.save(torch.export.export(model, (x,)), path) if exported else torch.jit.script(model).save(path)
    with zipfile.ZipFile(path) as first, zipfile.ZipFile(tmp_path / "mon modèle", "w", compression) as second:
        second.writestr("__MACOSX/m/._data.pkl", "")
        second.mkdir("m")
        for name in reversed(first.namelist()):
            second.writestr(folder + name, first.read(name))
    assert_matches(rushlight.load(tmp_path / "mon modèle")(x), model(x))


def test_a_file_saved_without_checksums(tmp_path):
    tensor = randn(3)
    with torch.utils.serialization.config.patch({"save.compute_crc32": False}):
        torch.save(tensor, tmp_path / "w.pt")
    assert_matches(rushlight.load_weights(tmp_path / "w.pt"), tensor)


@pytest.mark.full
def test_an_archive_past_4_gb(tmp_path):
    class Ends(nn.Module):
        def __init__(self):
            super().__init__()
            # Pages that are never written take no memory.
            self.register_buffer("large", torch.empty(2**32 + 64, dtype=torch.uint8))
            self.register_buffer("after", randn(3))
            self.large[:2], self.large[-2:] = 1, 2

        def forward(self):
            return self.large[:2] + self.large[-2:], self.after + 1

    model, path = Ends(), tmp_path / "large.pt"
    torch.jit.script(model).save(path)
    try:
        assert path.stat().st_size > 2**32
        assert_matches(rushlight.load(path)(), model())
    finally:
        path.unlink()
