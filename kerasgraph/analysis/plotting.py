"""Where the plots are drawn."""

from typing import Any

import numpy as np


def new_axes(
    axes: Any, rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.8, 3.6)
) -> Any:
    """The axes given, or a new pyplot figure's, with `size` inches for each."""
    if axes is not None:
        return axes
    from matplotlib import pyplot

    figsize = (size[0] * columns, size[1] * rows)
    return pyplot.subplots(rows, columns, figsize=figsize, layout="constrained")[1]


def plot_heads(values: np.ndarray, quantity: str, axes: Any, label: str | None) -> Any:
    """`(layers, heads)` as a line of means and a dot for each head."""
    axes = new_axes(axes)
    (line,) = axes.plot(np.ma.masked_invalid(values).mean(1), label=label)
    axes.plot(values, ".", color=line.get_color(), alpha=0.5)
    axes.set(xlabel="Layer", ylabel=quantity, xticks=range(len(values)))
    if label:
        axes.legend()
    return axes
