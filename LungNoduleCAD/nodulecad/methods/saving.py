"""A trained method as one file of tensors, named for the slot that it fills."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from nodulecad.errors import InputError
from nodulecad.methods.base import Method
from nodulecad.methods.catalogue import address, method_named
from nodulecad.nets.weights import read_weights, write_weights


def save_method(method: Method, folder: Path, card: dict[str, Any]) -> Path:
    path = folder / f"{method.slot}.safetensors"
    # Copies, as a net that two parts of a method share is listed under both.
    tensors = {key: tensor.clone() for key, tensor in method.state_dict().items()}
    write_weights(path, tensors, card | {"method": address(type(method)), "size": method.size})
    return path


def load_method(path: Path, device: torch.device) -> Method:
    return _loaded(path, path.stat().st_mtime_ns, device)


@lru_cache(4)
def _loaded(path: Path, modified: int, device: torch.device) -> Method:
    tensors, card = read_weights(path)
    if "method" not in card:
        raise InputError(f"{path} holds no method. Give a folder from `nodulecad train METHOD`.")
    method = method_named(card["method"])(card["size"])
    if method.slot != path.stem:
        raise InputError(f"{path} holds {method.name}, whose file is {method.slot}.safetensors. Rename it.")
    try:
        method.load_state_dict(tensors)
    except RuntimeError:
        raise InputError(f"{path} does not fit {method.name} as its code now stands. Train it again.") from None
    return method.placed(device).eval()
