"""Which layers of a model get GFSA."""

from collections.abc import Sequence

LayerChoice = bool | str | Sequence[int] | None


def choose_layers(choice: LayerChoice, count: int) -> list[int]:
    """The indices meant by `True` or `"all"`, `False`, `"even"` (0, 2, ...), or a list."""
    if choice is None or choice is False:
        return []
    if choice is True or (isinstance(choice, str) and choice in ("all", "even")):
        return list(range(0, count, 2 if choice == "even" else 1))
    if not isinstance(choice, str | int) and all(index in range(-count, count) for index in choice):
        return sorted({int(index) % count for index in choice})
    raise ValueError(
        f'GFSA takes "all", "even", or a list of layer indices from 0 to {count - 1}. '
        f"Received: {choice!r}."
    )


def check_sharing(choice: LayerChoice, distinct: int, depth: int) -> None:
    """Refuse `"even"` where one attention layer serves at several depths, as in ALBERT."""
    if distinct < depth and isinstance(choice, str) and choice == "even":
        raise ValueError(
            f"The {depth} layers of this model share {distinct} attention layer(s), so GFSA "
            'cannot go into the even ones alone. Use "all".'
        )
