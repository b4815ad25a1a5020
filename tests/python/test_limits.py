"""A call that never ends can be stopped, and leaves its model usable."""

import _thread
import threading

import pytest
import torch

import rushlight
from command import fails
from oracle import saved


def spin(forever: bool) -> int:
    count = 0
    while forever or count < 100:
        count += 1
    return count


def test_a_timeout():
    with saved(torch.jit.script(spin)) as path:
        model = rushlight.load(path, timeout=0.5)
        with pytest.raises(rushlight.Error, match=r"timeout of 0\.5 s"):
            model(True)
        assert model(False) == 100
        assert "timeout" in fails("run", path, "--input", "true", "--timeout", 0.1)


def test_ctrl_c():
    with saved(torch.jit.script(spin)) as path:
        model = rushlight.load(path, timeout=60)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, _thread.interrupt_main).start()
            model(True)
        assert model(False) == 100
