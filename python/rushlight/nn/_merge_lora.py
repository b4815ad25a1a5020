"""Merging low-rank adapters into the weights that they correct."""

from .. import _core


def merge_lora(model: _core.Module) -> _core.Module:
    """Add the correction of each `LoRA` to the weight of its layer, and put that layer back in its place.

    The model is changed in place, and its state dict has its first keys again. Nothing is changed if that would alter
    its results, as it would where a weight is tied to another.

    Returns:
        The model, or its base if it is itself a `LoRA`.
    """
    return _core.merge_lora(model)
