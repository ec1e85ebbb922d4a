"""ResNets (He et al. 2016), plain and with pre-activation."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from dbn.errors import InputError

_BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3)}
MODELS = [f"{family}{depth}" for family in ("resnet", "preact") for depth in _BLOCKS]


def usual_stem(model: str) -> str:
    return "cifar" if model.startswith("preact") else "imagenet"


class ResNet(nn.Module):
    """Takes images (rows, channels, height, width) in the data's own units, and gives logits.

    Parameters
    ----------
    model : str, default="preact18"
        resnet18, resnet34, resnet50, preact18, preact34 or preact50.
    n_classes : int, default=10
    channels : int, default=3
        Of the images.
    stem : {"cifar", "imagenet"} or None, default=None
        "cifar" is a 3×3 convolution. "imagenet" is a 7×7 one and a pooling, each of stride 2.
        With None, `resnet` has the latter and `preact` the former.
    width : float, default=1.0
        A factor on every layer's channels.
    seed : int or None, default=None
        For the first weights. None draws them from torch's global generator.

    Attributes
    ----------
    mean, deviation : Tensor of shape (channels, 1, 1)
        Buffers that normalise each channel.
    head : torch.nn.Linear
        The output layer.

    Examples
    --------
    >>> from dbn.csm import ResNet
    >>> ResNet("resnet34", n_classes=100, width=0.25).head.in_features
    128
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        model: str = "preact18",
        n_classes: int = 10,
        *,
        channels: int = 3,
        stem: str | None = None,
        width: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if model not in MODELS:
            raise InputError(f"Unknown model {model!r}. Use one of: {', '.join(MODELS)}.")
        if (stem := stem or usual_stem(model)) not in ("cifar", "imagenet"):
            raise InputError(f"Unknown stem {stem!r}. Use cifar or imagenet.")
        if not 0 < width <= 16:
            raise InputError(
                f"The width must be above 0 and at most 16, such as 0.25; got {width}."
            )
        self.arguments: dict[str, Any] = {"model": model, "n_classes": n_classes}
        self.arguments |= {"channels": channels, "stem": stem, "width": width}
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("deviation", torch.ones(channels, 1, 1))

        is_preact, depth = model.startswith("preact"), int(model[-2:])
        base = n_in = max(1, round(64 * width))
        layers: list[nn.Module] = [
            _Convolution(channels, base, *((3, 1) if stem == "cifar" else (7, 2)))
        ]
        layers += [] if is_preact else [nn.BatchNorm2d(base)]
        # Pooling and the rectifier commute, and this way round it has a quarter of the work.
        layers += [] if stem == "cifar" else [nn.MaxPool2d(3, 2, 1)]
        layers += [] if is_preact else [nn.ReLU(inplace=True)]
        for stage, n_blocks in enumerate(_BLOCKS[depth]):
            for index in range(n_blocks):
                n, stride = base * 2**stage, 2 if stage and not index else 1
                basic, bottleneck = (
                    [(n, 3, stride), (n, 3, 1)],
                    [(n, 1, 1), (n, 3, stride), (4 * n, 1, 1)],
                )
                plan = bottleneck if depth == 50 else basic
                layers.append(_Block(n_in, plan, stride, is_preact))
                n_in = plan[-1][0]
        self.body = nn.Sequential(*layers, *(_activation(n_in) if is_preact else []))
        self.head = nn.Linear(n_in, n_classes)
        self._initialise(None if seed is None else torch.Generator().manual_seed(seed))

    def features(self, images: Tensor) -> Tensor:
        """The penultimate activations, which `csm_loss` takes.

        Parameters
        ----------
        images : Tensor of shape (n_samples, channels, height, width)
            A grey image is repeated over a colour network's channels.

        Returns
        -------
        Tensor of shape (n_samples, head.in_features)

        Examples
        --------
        >>> import torch
        >>> from dbn.csm import ResNet
        >>> tuple(ResNet(width=0.125).features(torch.rand(2, 3, 8, 8)).shape)
        (2, 64)
        """
        return self.body((images - self.mean) / self.deviation).mean(dim=(2, 3))

    def forward(self, images: Tensor) -> Tensor:
        """The logits.

        Parameters
        ----------
        images : Tensor of shape (n_samples, channels, height, width)

        Returns
        -------
        Tensor of shape (n_samples, n_classes)

        Examples
        --------
        >>> import torch
        >>> from dbn.csm import ResNet
        >>> tuple(ResNet(width=0.125)(torch.rand(2, 3, 8, 8)).shape)
        (2, 10)
        """
        return self.head(self.features(images))

    def _initialise(self, generator: torch.Generator | None) -> None:
        """torch's default distributions, from a generator that other threads do not draw on."""
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                bound = 1 / math.sqrt(module.weight[0].numel())
                for parameter in module.parameters():
                    nn.init.uniform_(parameter, -bound, bound, generator)


class _Block(nn.Module):
    """`plan` has each convolution's channels, kernel size and stride."""

    def __init__(
        self, n_in: int, plan: list[tuple[int, int, int]], stride: int, is_preact: bool
    ) -> None:
        super().__init__()
        n_out, branch, n = plan[-1][0], list[nn.Module](), n_in
        for channels, size, step in plan:
            branch += [_Convolution(n, channels, size, step), *_activation(channels)]
            n = channels
        shortcut: list[nn.Module] = []
        if stride > 1 or n_in != n_out:
            # The same as a strided 1×1 convolution, whose gradient corrupts memory in torch 2.13
            # on the CPU, with channels last and fewer of them than a register holds.
            shortcut = [nn.AvgPool2d(1, stride), _Convolution(n_in, n_out, 1, 1)]
            shortcut += [] if is_preact else [nn.BatchNorm2d(n_out)]
        self.before = nn.Sequential(*_activation(n_in) if is_preact else [])
        self.branch = nn.Sequential(*branch[: -2 if is_preact else -1])
        self.shortcut = nn.Sequential(*shortcut)
        self.after = nn.Identity() if is_preact else nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        activated = self.before(x)
        skipped = self.shortcut(activated) if len(self.shortcut) else x
        return self.after(self.branch(activated) + skipped)


class _Convolution(nn.Conv2d):
    def __init__(self, n_in: int, n_out: int, size: int, stride: int) -> None:
        super().__init__(n_in, n_out, size, stride, padding=size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """Small images shrink to one pixel, where most of the kernel would only meet padding."""
        centre, (height, width) = self.kernel_size[0] // 2, x.shape[-2:]
        if not x.is_cpu or max(height, width) > min(self.stride[0], centre + 1):
            return super().forward(x)
        taps = self.weight[:, :, centre : centre + height, centre : centre + width]
        return nn.functional.linear(x.flatten(1), taps.flatten(1))[:, :, None, None]


def _activation(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
