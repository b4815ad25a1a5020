"""The built-in layers, grouped as in `torch.nn.modules`."""

# ruff: noqa: F403

from .activation import *
from .attention import *
from .batchnorm import *
from .container import *
from .conv import *
from .dropout import *
from .linear import *
from .loss import *
from .normalization import *
from .padding import *
from .pooling import *
from .rnn import *
from .shape import *
from .sparse import *
from .transformer import *
