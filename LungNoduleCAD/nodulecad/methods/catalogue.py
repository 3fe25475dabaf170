"""Finds a method by its name."""

import pkgutil
from difflib import get_close_matches
from functools import cache
from importlib import import_module

from nodulecad.errors import InputError
from nodulecad.methods import systems
from nodulecad.methods.base import Method


@cache
def catalogue() -> dict[str, type[Method]]:
    """Every method, by task and then by reference."""
    modules = (import_module(f"{systems.__name__}.{found.name}") for found in pkgutil.iter_modules(systems.__path__))
    kinds = {kind for module in modules for kind in vars(module).values() if _is_method(kind)}
    return {kind.name: kind for kind in sorted(kinds, key=lambda kind: (kind.task, kind.reference or 999, kind.name))}


def method_named(name: str) -> type[Method]:
    """A name from the catalogue, or `module:Class` for a method of one's own."""
    if name in catalogue():
        return catalogue()[name]
    if ":" not in name:
        guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, catalogue(), 1))
        raise InputError(f"There is no method {name!r}.{guess} `nodulecad methods` lists them.")
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{name} cannot be imported ({error}). Put its folder on PYTHONPATH.") from None
    if not _is_method(kind):
        raise InputError(f"{name} is no method. Derive it from a class in nodulecad.methods.tasks, and give it a name.")
    return kind


def address(kind: type[Method]) -> str:
    """What `method_named` takes."""
    return kind.name if catalogue().get(kind.name) is kind else f"{kind.__module__}:{kind.__qualname__}"


def cited(kind: type[Method]) -> str:
    return f"[{kind.reference}]" if kind.reference else "-"


def summary(kind: type[Method]) -> str:
    return (kind.__doc__ or "").strip().partition("\n")[0]


def _is_method(thing: object) -> bool:
    return isinstance(thing, type) and issubclass(thing, Method) and "name" in vars(thing)
