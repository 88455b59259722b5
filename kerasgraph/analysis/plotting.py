"""Where the plots are drawn."""

from typing import Any


def new_axes(
    axes: Any, rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.8, 3.6)
) -> Any:
    """The axes given, or a new pyplot figure's, with `size` inches for each."""
    if axes is not None:
        return axes
    from matplotlib import pyplot

    figsize = (size[0] * columns, size[1] * rows)
    return pyplot.subplots(rows, columns, figsize=figsize, layout="constrained")[1]
