"""2D nets that learnt from ImageNet."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from torch import Tensor, nn

from nodulecad.errors import InputError

RESNET, VGG = "resnet18.a1_in1k", "vgg16.tv_in1k"


def research(module: str) -> ModuleType:
    """A library that only the published methods need."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This method needs {error.name}. In a clone of the project, run `pip install ".[research]"`.'
        ) from None


class Backbone(nn.Module):
    """The feature maps of one of timm's nets, at the given strides. Takes one channel or three."""

    def __init__(self, name: str, strides: Sequence[int]) -> None:
        super().__init__()
        self.name = name
        finest = 1 if name == VGG else 2
        self.options = {"features_only": True, "out_indices": [(s // finest).bit_length() - 1 for s in strides]}
        self.net = research("timm").create_model(name, **self.options)
        self.widths: list[int] = self.net.feature_info.channels()

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.net(x.expand(-1, 3, -1, -1))

    def fetch(self) -> None:
        """Takes ImageNet's weights from the model hub. Only training does: a saved method holds its own."""
        try:
            pretrained = research("timm").create_model(self.name, pretrained=True, **self.options)
        except OSError as error:
            raise InputError(
                f"{self.name} cannot be fetched ({error}). Set HF_HOME to a cache that holds it."
            ) from None
        self.net.load_state_dict(pretrained.state_dict())


class Features(Backbone):
    """The mean of one feature map."""

    def __init__(self, name: str, stride: int = 32) -> None:
        super().__init__(name, [stride])

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x)[0].mean((2, 3))
