"""Whatever was done to a model before, its results and all its state are PyTorch's."""

import pytest

from histories import History
from stateful_models import MODELS

EVENTS = 50
OPTIONS = {
    "interpreted": {"compile": False},
    "compiled": {},
    # Room for any one call, and little for what earlier calls left in caches.
    "short_of_memory": {"max_memory": 128 << 10},
}
QUICK = [("interpreted", 0), ("compiled", 1), ("compiled", 2), ("compiled", 3), ("short_of_memory", 4)]


@pytest.mark.parametrize(("options", "seed"), QUICK)
@pytest.mark.parametrize("kind", MODELS)
def test_random_history(kind, options, seed):
    History(kind, seed, **OPTIONS[options]).run(EVENTS)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(5, 35))
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("kind", MODELS)
def test_longer_random_history(kind, options, seed):
    History(kind, seed, **OPTIONS[options]).run(3 * EVENTS)
