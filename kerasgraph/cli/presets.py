"""`kerasgraph presets`."""

import typer

from kerasgraph.presets import find_preset, list_presets


def presets() -> None:
    """List the presets."""
    rows = [("Preset", "Weights", "Description")]
    for name in list_presets():
        preset = find_preset(name)
        rows.append((name, "yes" if preset.has_weights else "none", preset.config["description"]))
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
