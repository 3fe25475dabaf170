"""The result types as plain values for JSON, and back, with every value checked."""

import dataclasses
import reprlib
from collections.abc import Callable
from enum import Enum
from functools import cache, partial
from types import NoneType
from typing import Any, TypeAliasType, get_args, get_origin, get_type_hints

from nodulecad.errors import InputError
from nodulecad.mask import Mask, spans_space
from nodulecad.reading import Measurements, Nodule, Pair, PairStatus, Prior, Reading, RiskFactors, ScanInfo

type Parser = Callable[[Any, str], Any]

_LARGEST = 1e12
_PLAIN = {float, int, str, bool, NoneType}


def to_plain(value: Any) -> Any:
    """Any of the result types, or a list of them, as what `json.dumps` takes."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    return value.tolist() if hasattr(value, "tolist") else value  # numpy's numbers


def from_plain(kind: Any, value: Any, where: str = "") -> Any:
    """The inverse of `to_plain`, checked against the annotations of `kind`. `where` names the value in errors."""
    return _parser(kind)(value, where)


@cache
def _parser(kind: Any) -> Parser:
    """Annotations are looked at once for each type, not for each of a reading's thousands of values."""
    if isinstance(kind, TypeAliasType):
        return _parser(kind.__value__)
    if NoneType in get_args(kind):
        (parse,) = map(_parser, set(get_args(kind)) - {NoneType})
        return lambda value, where: None if value is None else parse(value, where)
    if (container := get_origin(kind)) in (tuple, list):
        parsers = [_parser(each) for each in get_args(kind) if each is not ...]
        return partial(_sequence, container, parsers, container is list or ... in get_args(kind))
    if dataclasses.is_dataclass(kind):
        return partial(_record, kind)
    return partial(_choice if issubclass(kind, Enum) else _scalar, kind)


def _wrong(where: str, value: Any, wanted: str) -> InputError:
    return InputError(f"{where or 'the value'} is {reprlib.repr(value)}, but must be {wanted}")


def _choice(kind: type[Enum], value: Any, where: str) -> Enum:
    choices = [member.value for member in kind]
    if value not in choices:
        raise _wrong(where, value, f"one of {choices}")
    return kind(value)


def _scalar(kind: Any, value: Any, where: str) -> Any:
    if type(value) is not kind and (kind, type(value)) != (float, int):
        raise _wrong(where, value, {float: "a number", int: "a whole number", bool: "true or false", str: "text"}[kind])
    if kind in (float, int) and not abs(value) < _LARGEST:
        raise _wrong(where, value, f"a number within {_LARGEST:g} of zero")
    return kind(value)


def _sequence(container: Any, parsers: list[Parser], any_length: bool, value: Any, where: str) -> Any:
    if not isinstance(value, list):
        raise _wrong(where, value, "a list")
    parsers = parsers * len(value) if any_length else parsers
    if len(parsers) != len(value):
        raise _wrong(where, value, f"a list of {len(parsers)}")
    return container([parsers[index](item, f"{where}[{index}]") for index, item in enumerate(value)])


@cache
def _field_parsers(kind: Any) -> dict[str, Parser]:
    """Made on first use, since a record may hold one of its own type."""
    return {name: _parser(each) for name, each in get_type_hints(kind).items()}


def _record(kind: Any, value: Any, where: str) -> Any:
    if not isinstance(value, dict):
        raise _wrong(where, value, "an object")
    parsers, prefix = _field_parsers(kind), f"{where}." if where else ""
    # No defaults for absent fields: a lost "state" would quietly undo a reader's decision.
    for name in sorted(parsers.keys() ^ value.keys()):
        raise InputError(f"{prefix}{name} is {'missing' if name in parsers else 'not a known field'}")
    record = kind(**{name: parsers[name](item, prefix + name) for name, item in value.items()})
    for name, (holds, wanted) in _rules(record).items():
        if not holds:
            raise _wrong(prefix + name, value[name], wanted)
    return record


def _rules(record: object) -> dict[str, tuple[bool, str]]:
    """What types cannot say: by field, whether its rule holds, and the rule."""
    match record:
        case Mask():
            return _grid_rules(record) | {"voxels": (record.is_whole(), "as many packed voxels as the size gives")}
        case ScanInfo():
            numbered = record.image_numbers is None or len(record.image_numbers) == record.size[2]
            return _grid_rules(record) | {"image_numbers": (numbered, "one for each slice")}
        case Measurements():
            sizes = ("volume_mm3", "diameter_mm", "long_axis_mm", "short_axis_mm")
            return {name: (getattr(record, name) > 0, "a size above 0") for name in sizes}
        case Nodule():
            return {"probability": (0 <= (record.probability or 0) <= 1, "from 0 to 1")}
        case RiskFactors():
            return {"age": (0 <= (record.age or 0) <= 120, "from 0 to 120 years")}
        case Pair():
            return {"prior": (record.status != PairStatus.MATCHED or record.prior is not None, "a nodule if matched")}
        case Prior():
            return {"days": (record.days >= 0, "0 or more")}
        case Reading():
            keys = [key for nodule in record.findings for key in (nodule.number, nodule.uid)]
            return {
                "threshold": (0 <= record.threshold <= 1, "from 0 to 1"),
                "findings": (len(set(keys)) == len(keys), "nodules that each have their own number and UID"),
            }
    return {}


def _grid_rules(grid: Mask | ScanInfo) -> dict[str, tuple[bool, str]]:
    return {
        "size": (min(grid.size) > 0, "above 0"),
        "spacing": (min(grid.spacing) > 0, "above 0"),
        "direction": (spans_space(grid.direction), "the 9 cosines of three independent axes"),
    }
