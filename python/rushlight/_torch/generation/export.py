"""Traces a model's steps, joins them to a `Generator`, and checks the result against the model without any cache."""

import re
import tempfile
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import Module, load, script
from ..._errors import UnsupportedError
from ..._trace import GUARD_FAILURE, record
from ..reference import Reference
from ..skeleton import as_torch
from .generator import ConditionalGenerator, Generator
from .steps import Steps


class Conversation(NamedTuple):
    batch: int
    source_length: int
    counts: tuple[int, ...]  # Of the tokens in each call of `feed`.


# Code treats sizes of 1 apart, and an empty cache.
TRACED = [
    Conversation(batch, length, counts) for batch in (2, 1) for length, counts in [(5, (3, 1, 2)), (1, (1, 1, 2))]
]
CHECKED = [Conversation(3, 7, (6, 1, 4)), Conversation(1, 4, (1, 7, 1))]
CHECKED_GROWTH = 4  # So that the cache grows within those.


class Uncached(torch.nn.Module):
    """Runs the model on the whole conversation so far."""

    def __init__(self, steps: Steps) -> None:
        super().__init__()
        self.steps = steps

    def forward(self, tokens: Tensor, mask: Tensor, source: Any = None, source_mask: Any = None) -> Tensor:
        encoded = self.steps.run_encoder([x for x in (source, source_mask) if x is not None])
        return self.steps.next_logits(tokens, mask, torch.arange(tokens.size(1)), encoded, None)


class Recorder(torch.nn.Module):
    """Traces the steps when it is first called. A later call that takes another path adds that."""

    def __init__(self, steps: Steps) -> None:
        super().__init__()
        self.steps = steps
        self.traced: Any = None

    def forward(self, *arguments: Any) -> Any:
        if self.traced is None:
            self.traced = record(self.steps, arguments, {}, exporting=True, follows_modes=False)
        return as_torch(self.traced(*arguments))


def export_generator(model: Any) -> Module:
    name = type(model).__name__
    # That is how transformers says that a model takes a cache of fixed size. Some that say so need more than a mask.
    choices = [True, False] if getattr(model, "_can_compile_fullgraph", False) else [False]
    model.requires_grad_(False)  # Or PyTorch, running the file, would keep every token's history in the cache.
    with torch.no_grad():
        cache = Steps(model, has_spare_room=False).empty_cache()
        for has_spare_room in choices:
            try:
                return _export(Steps(model, has_spare_room).eval(), cache)
            except (OSError, MemoryError):
                raise
            except Exception as error:  # A model refuses a cache with whichever error it likes.
                reason = _reason_for(error)
    raise UnsupportedError(f"{name} can't be exported with a cache: {reason}. Give its inputs with --random instead")


def _reason_for(error: Exception) -> str:
    """One line. A failed guard lists every path that was traced, and all that helps is where they part."""
    line = str(error).strip().partition("\n")[0]
    if GUARD_FAILURE not in line:
        return f"{type(error).__name__}: {line.rstrip('.')}"
    places = dict.fromkeys(re.findall(r"as read at (\S+:\d+)", line))
    where = f", at {' and '.join(places)}" if places else ""
    return f"its code takes another path for some sizes or tokens than for those that were traced{where}"


def _export(steps: Steps, cache: list[Tensor]) -> Module:
    recorder = Recorder(steps)
    for conversation in TRACED:
        _converse(_generator(recorder, steps, cache), steps, conversation, None)
    with tempfile.NamedTemporaryFile(suffix=".pt") as draft:
        recorder.traced.save(draft.name)
        del recorder
        generator = script(_generator(torch.jit.load(draft.name), steps, cache).eval())
        generator.save(draft.name)
        saved = load(draft.name)
        saved.least_growth = CHECKED_GROWTH
        for conversation in CHECKED:
            _converse(saved, steps, conversation, Reference(Uncached(steps)))
    return generator


def _generator(runner: torch.nn.Module, steps: Steps, cache: list[Tensor]) -> Generator:
    config = steps.model.generation_config
    ends = [config.eos_token_id] if isinstance(config.eos_token_id, int) else list(config.eos_token_id or [])
    if not steps.has_encoder:
        generator = Generator(runner, cache, steps.has_spare_room, ends)
        generator.stale_after = steps.stale_after()
        return generator
    starts = [token for token in (config.decoder_start_token_id, config.bos_token_id) if isinstance(token, int)]
    return ConditionalGenerator(runner, cache, steps.has_spare_room, ends, [*starts, -1][0], steps.encodes_tokens)


def _converse(generator: Any, steps: Steps, conversation: Conversation, reference: Reference | None) -> None:
    batch, source_length, counts = conversation
    source = steps.draw_source(batch, source_length)
    generator.encode(*source) if source else generator.reset()
    tokens = steps.draw_tokens(batch, sum(counts))
    mask = (torch.arange(sum(counts)) >= torch.arange(batch).clamp(max=counts[0] - 1)[:, None]).long()
    end = 0
    for count in counts:
        begin, end = end, end + count
        logits = generator.feed(tokens[:, begin:end], mask[:, begin:end])
        if reference is not None:
            inputs = {"tokens": tokens[:, :end], "mask": mask[:, :end]}
            inputs |= dict(zip(["source", "source_mask"], source, strict=False))
            reference.check(logits, inputs, reference.answer(inputs))
