"""Compares the signatures of our functions and classes with those that they are named after."""

import inspect

Parameter = inspect.Parameter
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def signature_of(function):
    """Also sees through the wrapper with which PyTorch picks one of two functions by a flag."""
    if inspect.isfunction(function) and "if_false" in function.__code__.co_freevars:
        return signature_of(inspect.getclosurevars(function).nonlocals["if_false"])
    return inspect.signature(function)


def same_default(ours, theirs):
    """The two libraries' own objects, such as dtypes and functions, are the same if they have one name."""
    if theirs is None or isinstance(theirs, bool):
        return ours is theirs
    if isinstance(theirs, int | float | str):
        return not isinstance(ours, bool) and isinstance(ours, int | float | str) and ours == theirs
    if isinstance(theirs, tuple | list):
        return isinstance(ours, tuple | list) and len(ours) == len(theirs) and all(map(same_default, ours, theirs))
    return name_of(ours) == name_of(theirs)


def name_of(value):
    return getattr(value, "__name__", None) or str(value).rpartition(".")[2]


def differences(ours, theirs):
    """One line for each way in which a call that `theirs` takes would be refused or read otherwise by `ours`.

    Either may be a callable or an `inspect.Signature`. Ours may have further parameters, if they have defaults and
    come after theirs. `*args` and `**kwargs` match only themselves, so forwarding by name alone is a difference.
    """
    ours, theirs = (each if isinstance(each, inspect.Signature) else signature_of(each) for each in (ours, theirs))
    own, found = list(ours.parameters.values()), []
    matched = set()
    for position, wanted in enumerate(theirs.parameters.values()):
        if wanted.kind in VARIADIC:
            if all(each.kind != wanted.kind for each in own):
                found.append(f"{VARIADIC[wanted.kind]}{wanted.name} is missing")
            continue
        # A receiver is passed by position, whatever it is called.
        by_position = wanted.kind == Parameter.POSITIONAL_ONLY or (position == 0 and wanted.name in ("self", "cls"))
        given = (own[position:] or [None])[0] if by_position else ours.parameters.get(wanted.name)
        if given is None or given.kind in VARIADIC:
            found.append(f"{wanted.name} is missing")
            continue
        matched.add(given.name)
        if wanted.kind in POSITIONAL and (given.kind not in POSITIONAL or own.index(given) != position):
            found.append(f"{wanted.name} isn't at position {position}")
        if not by_position and given.kind == Parameter.POSITIONAL_ONLY:
            found.append(f"{wanted.name} can't be passed by name")
        if wanted.default is not Parameter.empty and not same_default(given.default, wanted.default):
            found.append(f"the default of {wanted.name} is {given.default!r}, not {wanted.default!r}")
    required = [each.name for each in own if each.default is Parameter.empty and each.kind not in VARIADIC]
    return found + [f"{name} is required, and they have no such parameter" for name in required if name not in matched]
