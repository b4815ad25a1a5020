"""The errors, which mirror those of the C++ library."""


class Error(RuntimeError):
    """The base of everything that Rushlight raises. Raised as itself, it reports a bad argument, shape or dtype."""


class FileError(Error):
    """A file is missing, damaged or not of the expected kind."""


class UnsupportedError(Error):
    """The request is valid in PyTorch, but Rushlight does not implement it."""


class ModelError(Error):
    """The model's own code raised an exception or failed an assertion."""


class NoSuchAttributeError(Error, AttributeError):
    """The model has no attribute of that name."""


class IndexingError(Error, IndexError):
    """Indices don't fit what they index."""


class MissingKeyError(Error, KeyError):
    """A TensorDict has no entry under a key."""

    __str__ = Error.__str__


class BadValueError(Error, ValueError):
    """An argument has a value that makes no sense, where PyTorch raises a ValueError."""
