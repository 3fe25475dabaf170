"""The blocks that several papers use, in 2D or 3D."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.nets.runtime import fast_bfloat16

type MakeBlock = Callable[[int, int], nn.Module]  # from the channels in and out


class Conv3d(nn.Conv3d):
    """Pads a shallow map itself. Left to oneDNN in bfloat16, the weights' gradient comes out wrong, or not finite."""

    def forward(self, input: Tensor) -> Tensor:
        depth, *rest = map(int, self.padding)
        if input.shape[2] > 2 * depth:
            return super().forward(input)
        padded = F.pad(input, (0, 0, 0, 0, depth, depth))
        return F.conv3d(padded, self.weight, self.bias, self.stride, (0, *rest), self.dilation, self.groups)


def layer(kind: str, dims: int, *sizes: Any, **options: Any) -> nn.Module:
    """Such as `layer("MaxPool", 3, 2)`."""
    return (Conv3d if (kind, dims) == ("Conv", 3) else getattr(nn, f"{kind}{dims}d"))(*sizes, **options)


def conv(
    inputs: int, outputs: int, kernel: Any = 3, *, dims: int = 3, act: Callable[[], nn.Module] = nn.ReLU, **options: Any
) -> nn.Sequential:
    """Convolution, batch norm and activation. An odd kernel keeps the size, unless `padding` says otherwise."""
    half = [k // 2 * options.get("dilation", 1) for k in (kernel if isinstance(kernel, tuple) else [kernel] * dims)]
    options = {"padding": half, "bias": False} | options
    return nn.Sequential(
        layer("Conv", dims, inputs, outputs, kernel, **options), layer("BatchNorm", dims, outputs), act()
    )


def convs(*widths: int, **options: Any) -> nn.Sequential:
    """A `conv` from each width to the next."""
    return nn.Sequential(*(conv(inputs, outputs, **options) for inputs, outputs in pairwise(widths)))


def stages(widths: Sequence[int], block: MakeBlock, *, dims: int = 3, dropout: float = 0) -> nn.Sequential:
    """A block from each width to the next, and after each a pooling that halves the size."""
    return nn.Sequential(
        *(
            nn.Sequential(block(inputs, outputs), layer("MaxPool", dims, 2, ceil_mode=True), nn.Dropout(dropout))
            for inputs, outputs in pairwise(widths)
        )
    )


def dense(*widths: int, dropout: float = 0, act: Callable[[], nn.Module] = nn.ReLU) -> nn.Sequential:
    """Flattens, then fully connected layers of these widths. The last has no activation."""
    hidden = ((nn.LazyLinear(width), nn.BatchNorm1d(width), act(), nn.Dropout(dropout)) for width in widths[:-1])
    return nn.Sequential(nn.Flatten(), *chain.from_iterable(hidden), nn.LazyLinear(widths[-1]))


def predictor(inputs: int, outputs: int, *, dims: int = 3, every: int = 1) -> nn.Module:
    """A last 1 x 1 layer whose logits, one in `every` channels, start low, as nodules are rare."""
    last = layer("Conv", dims, inputs, outputs, 1)
    last.get_parameter("weight").data.mul_(0.1)
    last.get_parameter("bias").data.zero_()[::every] = -4
    return last


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, dims: int = 3, dropout: float = 0) -> None:
        super().__init__()
        last = conv(outputs, outputs, dims=dims, act=nn.Identity)
        self.body = nn.Sequential(conv(inputs, outputs, dims=dims), nn.Dropout(dropout), last)
        self.skip = nn.Identity() if inputs == outputs else conv(inputs, outputs, 1, dims=dims, act=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.skip(x))


def residuals(inputs: int, outputs: int, count: int, **options: Any) -> nn.Sequential:
    return nn.Sequential(*(Residual(outputs if n else inputs, outputs, **options) for n in range(count)))


class DualPath(nn.Module):
    """Of a grouped bottleneck's output, `shared` channels are added to the input's first, and `growth` appended."""

    def __init__(self, inputs: int, shared: int, growth: int) -> None:
        super().__init__()
        self.shared = shared
        last = conv(shared, shared + growth, 1, act=nn.Identity)
        self.body = nn.Sequential(
            conv(inputs, shared, 1), conv(shared, shared, groups=math.gcd(shared, shared // 40 or 1)), last
        )

    def forward(self, x: Tensor) -> Tensor:
        new, shared = self.body(x), self.shared
        return torch.cat([x[:, :shared] + new[:, :shared], x[:, shared:], new[:, shared:]], 1).relu()


def dual_paths(inputs: int, outputs: int, count: int, growth: int = 8) -> nn.Sequential:
    """A projection, then `count` blocks that grow it to `outputs` channels."""
    shared = outputs - count * growth
    blocks = (DualPath(shared + n * growth, shared, growth) for n in range(count))
    return nn.Sequential(conv(inputs, shared, 1), *blocks)


class Branches(nn.ModuleList):
    """Layers side by side, their channels joined."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], 1)


def inception(inputs: int, outputs: int, dims: int) -> Branches:
    """GoogLeNet's module: six convolutions of three sizes, and a pooling."""
    quarter = outputs // 4
    wide = (nn.Sequential(conv(inputs, quarter, 1, dims=dims), conv(quarter, quarter, k, dims=dims)) for k in (3, 5))
    pooled = nn.Sequential(layer("MaxPool", dims, 3, 1, 1), conv(inputs, quarter, 1, dims=dims))
    return Branches([conv(inputs, quarter, 1, dims=dims), *wide, pooled])


class UNet(nn.Module):
    """`stem` gives `widths[0]` channels; each further width is a level of half the size. Gives the finest level."""

    def __init__(self, stem: nn.Module, widths: Sequence[int], block: MakeBlock, *, dims: int = 3) -> None:
        super().__init__()
        levels = list(pairwise(widths))
        self.down = nn.ModuleList([stem, *(nn.Sequential(layer("MaxPool", dims, 2), block(*w)) for w in levels)])
        self.widen = nn.ModuleList(layer("ConvTranspose", dims, coarse, fine, 2, 2) for fine, coarse in levels[::-1])
        self.up = nn.ModuleList(block(2 * fine, fine) for fine, _ in levels[::-1])

    def forward(self, x: Tensor) -> Tensor:
        return self.levels(x)[-1]

    def levels(self, x: Tensor) -> list[Tensor]:
        """From the coarsest to the finest."""
        skips = [x := down(x) for down in self.down]
        levels = [skips.pop()]
        for widen, up in zip(self.widen, self.up, strict=True):
            levels.append(up(torch.cat([widen(levels[-1]), skips.pop()], 1)))
        return levels


def mask_net(widths: Sequence[int], dims: int, fine: bool) -> nn.Sequential:
    """A U-Net that gives a logit a voxel. Unless `fine`, it starts at half the size, which spares most of its cost."""

    def block(inputs: int, outputs: int) -> nn.Module:
        return convs(inputs, outputs, outputs, dims=dims)

    if fine:
        return nn.Sequential(UNet(block(1, widths[0]), widths, block, dims=dims), predictor(widths[0], 1, dims=dims))
    stem = nn.Sequential(conv(1, widths[0], 4, dims=dims, stride=2, padding=1), conv(widths[0], widths[0], dims=dims))
    widen = layer("ConvTranspose", dims, widths[0], 1, 2, 2)
    nn.init.constant_(widen.get_parameter("bias"), -4)
    return nn.Sequential(UNet(stem, widths, block, dims=dims), widen)


def middle(x: Tensor, shape: Sequence[int]) -> Tensor:
    """The middle of the last axes."""
    for axis, size in enumerate(shape, -len(shape)):
        x = x.narrow(axis, (x.shape[axis] - size) // 2, size)
    return x


def device_of(net: nn.Module) -> torch.device:
    return next(chain(net.parameters(), net.buffers())).device


@contextmanager
def running(net: nn.Module) -> Iterator[torch.device]:
    """Inference, at the precision of training."""
    device = device_of(net.eval())
    with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=fast_bfloat16(device)):
        yield device
