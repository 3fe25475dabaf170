"""Weight files: the shipped ones, or a user's own in their place."""

import json
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, get_args

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from nodulecad.errors import InputError
from nodulecad.files import write_bytes
from nodulecad.nets.centre import CentreNet
from nodulecad.nets.outline import OutlineNet
from nodulecad.nets.runtime import fast_bfloat16
from nodulecad.settings import Slot

SHIPPED = Path(__file__).parent.parent / "weights"
NETS = {"screen": CentreNet, "classifier": CentreNet, "outline": OutlineNet}
MODELS = (*NETS, "calibration", "ratings")


@dataclass(frozen=True)
class Models:
    """The models of one run, on one device. Those that `folder` lacks are the shipped ones."""

    device: torch.device
    folder: Path | None = None

    def __post_init__(self) -> None:
        shipped = not self.methods() and all(self.path(name).parent == SHIPPED for name in MODELS)
        if shipped and self.folder and self.folder != SHIPPED:
            raise InputError(f"{self.folder} holds no model. Give the --out folder of `nodulecad train`.")

    def path(self, name: str) -> Path:
        own = (self.folder or SHIPPED) / f"{name}.safetensors"
        return own if own.is_file() else SHIPPED / own.name

    def methods(self) -> list[Path]:
        """The files of the published methods in the folder."""
        paths = (self.path(slot) for slot in get_args(Slot.__value__))
        return [path for path in paths if path.parent != SHIPPED]

    def net(self, name: str) -> nn.Module:
        return _ready(name, self.path(name), self.path(name).stat().st_mtime_ns, self.device)

    def tensors(self, name: str) -> dict[str, Tensor]:
        return read_weights(self.path(name))[0]

    def version(self) -> str:
        """Names the weights, whoever trained them."""
        paths = [*map(self.path, MODELS), *self.methods()]
        return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def read_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, and the card that says how they were made."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, json.loads((file.metadata() or {})["card"])
    except (SafetensorError, KeyError) as error:
        raise InputError(f"{path} is not a model that `nodulecad train` wrote ({error}).") from None


def write_weights(path: Path, tensors: dict[str, Tensor], card: dict[str, Any]) -> None:
    write_bytes(path, save({name: t.cpu().contiguous() for name, t in tensors.items()}, {"card": json.dumps(card)}))


def load_net(name: str, path: Path) -> nn.Module:
    tensors, card = read_weights(path)
    try:
        net = NETS[name](card["width"])
        net.load_state_dict(tensors)
    except (KeyError, RuntimeError):
        raise InputError(f"{path} does not hold a {name} net. Give a file from `nodulecad train {name}`.") from None
    return net


def for_inference(net: nn.Module, device: torch.device) -> nn.Module:
    """Folds each batch norm into its convolution, in place. GPUs keep float32: they are fast enough."""
    for layers in net.eval().modules():
        if isinstance(layers, nn.Sequential) and len(layers) > 1 and isinstance(layers[1], nn.BatchNorm3d):
            layers[0], layers[1] = fuse_conv_bn_eval(layers[0], layers[1]), nn.Identity()  # type: ignore[type-var]
    precision = torch.bfloat16 if device.type == "cpu" and fast_bfloat16(device) else torch.float32
    return laid_out(net.requires_grad_(False).to(dtype=precision), device)


def laid_out(net: nn.Module, device: torch.device) -> nn.Module:
    return net.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]


@lru_cache(8)
def _ready(name: str, path: Path, modified: int, device: torch.device) -> nn.Module:
    return for_inference(load_net(name, path), device)
