"""`kerasgraph presets`."""

import typer

from kerasgraph.presets import find_preset, list_presets


def presets() -> None:
    """List the presets, and say which have weights."""
    rows = [("Preset", "Weights", "Verified", "Description")]
    for name in list_presets():
        preset = find_preset(name)
        weights = "download" if preset.upstream else "included" if preset.has_weights else "none"
        verified = {True: "yes", False: "no", None: "-"}[preset.config.get("verified")]
        rows.append((name, weights, verified, preset.config["description"]))
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    typer.echo("\nVerified: the real checkpoint gives the same outputs here as in transformers.")
