"""Putting quicker modules into a network, over the same weights."""

from collections.abc import Callable

from torch import nn


def replace_modules(network: nn.Module, class_name: str, make: Callable[[nn.Module], nn.Module]) -> None:
    """Replace each module of that class, in place, with what `make` makes of it."""
    for name, module in list(network.named_children()):
        if type(module).__name__ == class_name:
            setattr(network, name, make(module).eval())
        else:
            replace_modules(module, class_name, make)
