"""Traces that take and return the cache objects of transformers."""

import pytest
import torch
import transformers as hf

import rushlight
from language_models import language_model, tokens
from oracle import assert_matches

TOLERANCE = 1e-4


def counted(model):
    """A list that grows whenever the model's Python code runs."""
    calls = []
    model.register_forward_pre_hook(lambda *_: calls.append(None))
    return calls


@pytest.mark.parametrize("dynamic", [None, {"input_ids": [1]}])
@pytest.mark.parametrize(
    ("name", "is_static"), [("llama", False), ("gpt2", False), ("qwen2", False), ("llama", True), ("mistral", False)]
)
def test_a_causal_model(name, is_static, dynamic):
    model, text = language_model(name), tokens(2, 20)
    expected, calls = model(text).logits, counted(model)
    cache = hf.StaticCache(model.config, 24) if is_static else hf.DynamicCache(config=model.config)
    traced = rushlight.trace(model, (), {"input_ids": text[:, :3], "cache": cache}, dynamic=dynamic, threads=1)
    assert cache.get_seq_length() == 0
    for begin, end in [(0, 3), (3, 5), *((i, i + 1) for i in range(5, 20))]:
        traces_before = len(calls)
        result = traced(input_ids=text[:, begin:end], cache=cache)
        assert_matches(result["logits"], expected[:, begin:end], TOLERANCE)
        assert result["cache"] is cache and cache.get_seq_length() == end
        assert begin < 7 or len(calls) == traces_before


def test_a_new_cache_is_one_that_transformers_takes():
    model, text = language_model("mistral"), tokens(1, 9)
    traced = rushlight.trace(model, text[:, :6], threads=1)
    cache = traced(text[:, :6])["cache"]
    assert type(cache) is hf.DynamicCache
    model(text[:, 6:7], cache=cache)
    assert_matches(traced(text[:, 7:], cache=cache)["logits"], model(text).logits[:, 7:], TOLERANCE)


def test_an_encoder_decoder_model():
    model, source, text = language_model("t5"), tokens(2, 7), tokens(2, 6)
    expected, hidden = model(source, decoder_input_ids=text).logits, model.get_encoder()(source)[0]

    def step(hidden, token, cache):
        return model(encoder_outputs=(hidden,), decoder_input_ids=token, cache=cache).logits

    own = hf.DynamicCache()
    cache = hf.EncoderDecoderCache(own, hf.DynamicCache())
    traced = rushlight.trace(step, (hidden, text[:, :1], cache), threads=1)
    for i in range(6):
        assert_matches(traced(hidden, text[:, i : i + 1], cache), expected[:, i : i + 1], TOLERANCE)
        assert own.get_seq_length() == i + 1


def test_caches_keep_their_identities_in_any_order():
    def append(x, first, second):
        first.update(x, x, 0)
        second.update(2 * x, x, 0)
        return x + 1

    x, first, second = torch.ones(1, 1, 1, 2), hf.DynamicCache(), hf.DynamicCache()
    traced = rushlight.trace(append, (x, first, second))
    traced(x, first, second)
    traced(x, second=second, first=first)
    traced(x, first, second=second)
    assert [cache.layers[0].keys.sum().item() for cache in (first, second)] == [6, 12]
    with pytest.raises(rushlight.UnsupportedError, match="the same cache twice"):
        traced(x, first, first)


def test_a_saved_trace_passes_its_cache_as_a_tuple(tmp_path):
    model, text = language_model("llama"), tokens(1, 9)

    def step(input_ids, cache=None):
        result = model(input_ids, cache=cache)
        return result.logits, result.cache

    traced = rushlight.trace(step, text[:, :3], dynamic={"input_ids": [1]})
    traced.add_example(text[:, 3:4], traced(text[:, :3])[1])
    traced.save(tmp_path / "model.pt")
    for saved in (torch.jit.load(tmp_path / "model.pt"), rushlight.load(tmp_path / "model.pt")):
        _, cache = saved(text[:, :5])
        for i in range(5, 9):
            logits, cache = saved(text[:, i : i + 1], cache)
        assert_matches(logits, model(text).logits[:, -1:], TOLERANCE)


def test_the_length_of_a_cache_may_be_declared_dynamic():
    model, text = language_model("qwen2", sliding_window=64), tokens(1, 9)
    example = {"input_ids": text[:, 4:5], "cache": model(text[:, :4]).cache}
    traced, cache = rushlight.trace(model, (), example, dynamic={"cache": [2]}).clone(), model(text[:, :8]).cache
    assert_matches(traced(input_ids=text[:, 8:], cache=cache)["logits"], model(text).logits[:, 8:], TOLERANCE)


def test_a_cache_that_holds_something_else_is_refused():
    cache = hf.DynamicCache()
    cache.notes = {1}
    with pytest.raises(rushlight.UnsupportedError, match="holds a set as 'notes'"):
        rushlight.trace(lambda x, cache: x, (torch.ones(1), cache))
