import os

import pytest
import torch

pytest.register_assert_rewrite("oracle")
torch.set_num_threads(1)
os.environ["RUSHLIGHT_COMPILER"] = "verify"  # Every plan that a test makes is verified after each pass.


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


def pytest_collection_modifyitems(config, items):
    wanted = {"full": config.getoption("--full"), "real_gpu": bool(os.environ.get("RUSHLIGHT_TEST_GPU"))}

    def is_selected(item):
        return all(wanted.get(marker.name, True) for marker in item.iter_markers())

    config.hook.pytest_deselected(items=[item for item in items if not is_selected(item)])
    items[:] = filter(is_selected, items)


@pytest.fixture(autouse=True)
def seeded():
    """A test draws the same numbers alone as in the whole suite."""
    torch.manual_seed(0)


@pytest.fixture
def plans_made(monkeypatch, capfd):
    """Counts the plans that were made since it was last asked."""
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,print")
    return lambda: capfd.readouterr().err.count("guards:")
