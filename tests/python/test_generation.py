"""`rushlight export hf:NAME` of models that generate text, against `generate` in eager PyTorch."""

import concurrent.futures
import sys

import pytest
import torch
import transformers as hf

import rushlight
from command import PYTHON, succeeds
from language_models import CAUSAL, ENCODER_DECODER, PLAIN, T5, TOKENS, VOCABULARY, WIDE, language_model, tokens
from oracle import assert_matches
from rushlight.__main__ import main
from test_docs import assert_prints_what_it_promises, checkout, run, samples  # noqa: F401  # One is a fixture.
from test_docs_commands import quoted

TOLERANCE = 1e-4
QUICK = {"llama eager", "mistral", "mixtral", "gpt_neo", "bloom", "t5", "whisper"}


def export(model, folder, *flags):
    model.save_pretrained(folder / "checkpoint")
    path = folder / "model.pt"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["rushlight", "export", f"hf:{folder / 'checkpoint'}", *flags, "-o", str(path)])
        main()
    return path


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    torch.manual_seed(0)
    model = language_model("llama")
    return model, export(model, tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def bart(tmp_path_factory):
    torch.manual_seed(0)
    model = language_model("bart")
    return model, export(model, tmp_path_factory.mktemp("bart"))


def mask_for(lengths, on_the_left):
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    return mask.flip(1) if on_the_left else mask


def eager_logits(model, count, **inputs):
    """The logits of each step, and the tokens that were chosen."""
    settings = {"max_new_tokens": count, "do_sample": False, "eos_token_id": None, "forced_eos_token_id": None}
    # Whisper's own `generate` adds prompts and cuts long recordings.
    made = hf.GenerationMixin.generate(model, **inputs, **settings, output_logits=True, return_dict_in_generate=True)
    return list(made.logits), made.sequences[:, -count:]


def assert_generates(generator, prompt, mask, piece, expected):
    for begin in range(0, prompt.size(1), piece):
        logits = generator.feed(prompt[:, begin : begin + piece], mask[:, begin : begin + piece])
    for wanted, chosen in zip(expected[0], expected[1].unbind(1), strict=True):
        assert_matches(logits, wanted, TOLERANCE)
        logits = generator.feed(chosen[:, None])


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.full) for name in CAUSAL | ENCODER_DECODER]
)
def test_a_family(name, tmp_path):
    model = language_model(name)
    if "attn_implementation" in CAUSAL.get(name, {}):
        model.config.update({"attn_implementation": CAUSAL[name]["attn_implementation"]})
    path = export(model, tmp_path)
    model = type(model).from_pretrained(tmp_path / "checkpoint")  # Marian doesn't save its table of positions.
    generators = [torch.jit.load(path), rushlight.load(path, threads=1), rushlight.load(path, threads=1, compile=False)]
    if name.endswith("eager"):
        assert "batched_matmul" in [step.operation for step in generators[1].profile(tokens(1, 1)).steps]
    for generator in generators:
        generator.least_growth = 8
    for lengths, piece in [([1], 1), ([13], 13), ([10], 3), ([7, 2, 5], 7), ([4, 6], 1)]:
        prompt, mask = tokens(len(lengths), max(lengths)), mask_for(lengths, on_the_left=True)
        source = []
        if name in CAUSAL:
            expected = eager_logits(model, 6, input_ids=prompt, attention_mask=mask)
        else:
            source = [tokens(*prompt.shape), mask_for(lengths, on_the_left=False)]
            source = [torch.randn(len(lengths), 8, 20)] if name == "whisper" else source
            prompt[:, 0], mask = model.config.decoder_start_token_id, torch.ones_like(mask)
            inputs = dict(zip([model.main_input_name, "attention_mask"], source))
            expected = eager_logits(model, 6, decoder_input_ids=prompt, **inputs)
        for generator in generators:
            with torch.no_grad(), torch.jit.optimized_execution(False):
                generator.encode(*source) if source else generator.reset()
                assert_generates(generator, prompt, mask, piece, expected)


@pytest.mark.parametrize("kind", ["phi3", pytest.param("llama", marks=pytest.mark.full)])
def test_longrope_past_the_trained_length(kind, tmp_path):
    """Phi-3's `generate` makes its cache again there, and Llama's doesn't."""
    trained = {"original_max_position_embeddings": 20}
    factors = {"rope_type": "longrope", "factor": 4.0, "short_factor": [1.0] * 4, "long_factor": [3.0] * 4}
    model = language_model(kind, max_position_embeddings=80, rope_parameters=factors | trained, **trained)
    path = export(model, tmp_path)
    for generator in (torch.jit.load(path), rushlight.load(path)):
        generator.least_growth = 8
        for lengths, piece in [([17, 12], 17), ([20], 20), ([26], 26), *([([26, 9], 11)] if kind == "phi3" else [])]:
            prompt, mask = tokens(len(lengths), max(lengths)), mask_for(lengths, on_the_left=True)
            expected = eager_logits(model, 6, input_ids=prompt, attention_mask=mask)
            with torch.no_grad(), torch.jit.optimized_execution(False):
                generator.reset()
                assert_generates(generator, prompt, mask, piece, expected)


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "options"),
    [("bert", WIDE | {"is_decoder": True}), ("roberta", WIDE | {"is_decoder": True}), ("ctrl", PLAIN | {"dff": 48})],
)
def test_a_model_that_hands_on_sizes_or_assigns_a_buffer(kind, options, tmp_path):
    model, prompt = language_model(kind, **options), tokens(3, 7)
    mask = mask_for([7, 2, 5], on_the_left=True)
    expected = eager_logits(model, 6, input_ids=prompt, attention_mask=mask)
    assert_generates(rushlight.load(export(model, tmp_path), threads=1), prompt, mask, 7, expected)


def switch_transformer():
    """It takes its encoder's result only in the class that it came in, and loops over the experts that were chosen."""
    layers = {"num_decoder_layers": 2, "num_sparse_encoder_layers": 1, "num_sparse_decoder_layers": 1}
    return hf.SwitchTransformersForConditionalGeneration(hf.SwitchTransformersConfig(**T5, **TOKENS, **layers))


def long_t5(block):
    return hf.LongT5ForConditionalGeneration(hf.LongT5Config(local_radius=block - 1, **T5, **TOKENS)).eval()


@pytest.mark.full
def test_a_source_of_whole_blocks_raises(tmp_path):
    model, source, text = long_t5(block=16), tokens(1, 19), tokens(1, 3)
    generator = rushlight.load(export(model, tmp_path), threads=1)
    generator.encode(source)
    with torch.no_grad():
        assert_matches(generator.feed(text), model(source, decoder_input_ids=text).logits[:, -1], TOLERANCE)
    with pytest.raises(rushlight.Error, match="the trace doesn't hold"):
        generator.encode(tokens(1, 16))


def test_a_long_conversation_keeps_to_one_plan_for_the_model(llama):
    model, path = llama
    generator, prompt = rushlight.load(path, threads=1), tokens(1, 120)
    assert_generates(generator, prompt, torch.ones_like(prompt), 50, eager_logits(model, 30, input_ids=prompt))
    steps = generator.feed.profile(tokens(1, 1)).steps
    heavy = [step for step in steps if step.operation.startswith(("linear", "attention", "scatter_"))]
    assert len({step.plan for step in heavy}) == 1 and heavy[0].plan is not None
    capacity = generator.cache[0].size(2)
    assert [step.operation for step in steps if f", {capacity}, 8]" in step.result] == ["scatter_"] * 4
    assert (int(generator.length), generator.eos_token_ids) == (150, [2])


def test_streams_have_their_own_caches(llama):
    model, path = llama
    generator, start = rushlight.load(path, threads=1), tokens(1, 5)
    generator.feed(start)
    prompts = [tokens(1, n) for n in (1, 4, 9)]
    expected = [eager_logits(model, 8, input_ids=torch.cat([start, prompt], 1)) for prompt in prompts]
    talkers = [generator.stream(), generator.stream(), generator]
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(assert_generates, talkers, prompts, map(torch.ones_like, prompts), [9] * 3, expected))


def test_a_snapshot_or_a_saved_file_goes_on_from_where_it_was(llama, tmp_path):
    model, path = llama
    generator, prompt = rushlight.load(path, threads=1), tokens(1, 9)
    generator.feed(prompt[:, :6])
    snapshot = generator.snapshot()
    generator.save(tmp_path / "under_way.pt")
    generator.feed(tokens(1, 200))
    generator.restore(snapshot)
    for each in (generator, rushlight.load(tmp_path / "under_way.pt"), torch.jit.load(tmp_path / "under_way.pt")):
        with torch.no_grad():
            assert_matches(each(prompt[:, 6:]), model(prompt).logits[:, -1], TOLERANCE)


def test_selecting_sequences(bart):
    model, path = bart
    source, mask, prompt = tokens(2, 6), mask_for([6, 3], on_the_left=False), tokens(2, 4)
    rows, last = torch.tensor([1, 0, 1]), tokens(3, 1)
    expected = model(source[rows], mask[rows], torch.cat([prompt[rows], last], 1)).logits[:, -1]
    for generator in (rushlight.load(path, threads=1), torch.jit.load(path)):
        with torch.no_grad():
            generator.encode(source, mask)
            generator.feed(prompt)
            generator.select(rows)
            assert_matches(generator.feed(last), expected, TOLERANCE)
        assert generator.decoder_start_token_id == 1


def test_a_mistake_leaves_the_conversation_as_it_was(llama):
    model, path = llama
    generator, prompt = rushlight.load(path, threads=1), tokens(1, 6)
    generator.feed(prompt[:, :4])
    for arguments, message in [
        ([tokens(2, 1)], "got 2 sequences, but 1 are under way"),
        ([tokens(3)], r"shape \[batch, count\], but have \[3\]"),
        ([tokens(1, 0)], "shape"),
        ([torch.ones(1, 2)], "must be integers"),
        ([tokens(1, 2), torch.ones(1, 6)], "must have the shape of the tokens"),
        ([torch.full((1, 3), VOCABULARY)], "out of"),
    ]:
        with pytest.raises(rushlight.Error, match=message):
            generator.feed(*arguments)
    assert_matches(generator.feed(prompt[:, 4:]), model(prompt).logits[:, -1], TOLERANCE)


def test_a_decoder_needs_its_source(bart):
    generator = rushlight.load(bart[1], threads=1)
    generator.encode(tokens(2, 3))
    with pytest.raises(rushlight.Error, match="got 1 sequences, but 2 are under way"):
        generator.feed(tokens(1, 1))
    generator.reset()
    with pytest.raises(rushlight.Error, match="call encode before feed"):
        generator.feed(tokens(2, 1))


def test_learned_positions_run_out(tmp_path):
    model, prompt = language_model("gpt2", n_positions=16), tokens(1, 16)
    generator = rushlight.load(export(model, tmp_path), threads=1)
    assert_matches(generator.feed(prompt), model(prompt).logits[:, -1], TOLERANCE)
    with pytest.raises(rushlight.Error, match="out of"):
        generator.feed(tokens(1, 1))


def test_pytorch_optimises_the_file_and_keeps_no_history(llama):
    model, path = llama
    generator, prompt = torch.jit.load(path), tokens(1, 3)
    assert_generates(generator, prompt, torch.ones_like(prompt), 3, eager_logits(model, 5, input_ids=prompt))
    assert not generator.cache[0].requires_grad


def test_a_path_that_was_not_traced_raises(tmp_path):
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 100.0}
    model, prompt = language_model("llama", max_position_embeddings=32, rope_parameters=rope), tokens(1, 31)
    generator = rushlight.load(export(model, tmp_path), threads=1)
    assert_matches(generator.feed(prompt), model(prompt).logits[:, -1], TOLERANCE)
    with pytest.raises(rushlight.Error, match="the trace doesn't hold"):
        generator.feed(tokens(1, 2))


@pytest.mark.full
def test_an_image_as_the_source(tmp_path):
    encoder = hf.ViTConfig(image_size=8, patch_size=4, **WIDE)
    decoder = hf.TrOCRConfig(d_model=32, decoder_layers=2, decoder_attention_heads=4, decoder_ffn_dim=48, **TOKENS)
    config = hf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)
    model, source, text = hf.VisionEncoderDecoderModel(config), torch.randn(2, 3, 8, 8), tokens(2, 5)
    generator = rushlight.load(export(model.eval(), tmp_path), threads=1)
    generator.encode(source)
    generator.feed(text[:, :4])
    assert_matches(generator.feed(text[:, 4:]), model(source, decoder_input_ids=text).logits[:, -1], TOLERANCE)
    with pytest.raises(rushlight.Error, match="only an encoder of tokens takes a mask"):
        generator.encode(source, torch.ones(2, 3))


def test_a_checkpoint_in_bfloat16(tmp_path):
    model, prompt = language_model("llama").bfloat16(), tokens(1, 5)
    generator = rushlight.load(export(model, tmp_path), threads=1)
    generator.feed(prompt[:, :4])
    assert_matches(generator.feed(prompt[:, 4:]).to(rushlight.bfloat16), model(prompt).logits[:, -1])
    assert generator.cache[0].dtype == rushlight.bfloat16


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: language_model("mamba", hidden_size=16, num_hidden_layers=1), "MambaForCausalLM keeps its state in a"),
        (
            lambda: hf.MoonshineForConditionalGeneration(
                hf.MoonshineConfig(hidden_size=32, intermediate_size=8, **TOKENS)
            ),
            "encodes input_values",
        ),
        (lambda: language_model("llama", is_causal=False), "can't be exported with a cache"),
        pytest.param(
            lambda: long_t5(block=4),
            r"takes another path .* traced, at modeling_longt5.py:\d+. Give its inputs with --random instead$",
            marks=pytest.mark.full,
        ),
        pytest.param(switch_transformer, "takes another path for some sizes or tokens", marks=pytest.mark.full),
        (
            lambda: language_model("llama").model,
            "LlamaModel is no model .* that generates text, so --random is required",
        ),
    ],
)
def test_what_is_refused(make, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        export(make(), tmp_path)
    assert not (tmp_path / "model.pt").exists()


@pytest.mark.full
@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-t5/t5-small", "openai/whisper-tiny"])
def test_a_published_model(name, tmp_path):
    model = getattr(hf, hf.AutoConfig.from_pretrained(name).architectures[0]).from_pretrained(name)
    generator = rushlight.load(export(model, tmp_path))
    prompt = torch.randint(100, 5000, (1, 9))
    inputs = {"input_ids": prompt}
    if model.config.is_encoder_decoder:
        generator.encode(source := torch.randn(1, 80, 3000) if "whisper" in name else prompt)
        prompt = torch.tensor([[generator.decoder_start_token_id]])
        inputs = {model.main_input_name: source, "decoder_input_ids": prompt}
    assert_generates(generator, prompt, torch.ones_like(prompt), 9, eager_logits(model, 20, **inputs))


@pytest.mark.full
def test_the_samples_in_the_manual(checkout):  # noqa: F811
    page = "docs/generation.md"
    for _, *arguments in quoted(page, "rushlight export hf:"):
        succeeds("-m", "rushlight", *arguments, cwd=checkout, **PYTHON)
    source = "\n".join(samples(page, "py"))
    assert_prints_what_it_promises(source, run([sys.executable, "-c", source], checkout))
    [source] = samples(page, "c\\+\\+")
    [commands] = [sample for sample in samples("docs/running.md", "sh") if "main.cpp" in sample]
    (checkout / "main.cpp").write_text(source)
    assert_prints_what_it_promises(source, run(["bash", "-ec", commands], checkout))
