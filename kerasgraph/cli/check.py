"""`kerasgraph check`."""

import json
from typing import Annotated, Any

import numpy as np
import typer

from kerasgraph.cli.common import Data, SmilesColumn, TargetColumns
from kerasgraph.cli.display import Display
from kerasgraph.data.targets import Target
from kerasgraph.runs.source import open_source


def check(
    data: Data,
    smiles_column: SmilesColumn = None,
    target_columns: TargetColumns = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show how DATA is read: its columns, its targets, and the rows that are invalid."""
    source = open_source(data, smiles_column, target_columns)
    targets = {target.name: _summarise(target) for target in source.targets}
    if as_json:
        invalid = source.dataset.invalid
        summary = {
            "rows": source.dataset.num_rows,
            "valid": source.dataset.num_graphs,
            "invalid_lines": [row.line for row in invalid],
            "errors": {row.line: row.reason for row in invalid},
            "smiles_column": source.smiles_column,
            "targets": targets,
            "notes": source.table.notes,
        }
        typer.echo(json.dumps(summary, indent=2, allow_nan=False))
        return
    display = Display()
    display.show_source(source, most=None)
    if source.smiles_column is not None:
        display.say(f"SMILES column: {source.smiles_column}")
    display.say("Targets:" if targets else "No column looks like a target.")
    for name, facts in targets.items():
        mean = "" if facts["mean"] is None else f", mean {facts['mean']:.4g}"
        classes = f", classes {', '.join(facts['classes'])}" if "classes" in facts else ""
        display.say(f"  {name}: {facts['kind']}, {facts['missing']} missing{mean}{classes}")


def _summarise(target: Target) -> dict[str, Any]:
    known = target.values[~np.isnan(target.values)]
    return {
        "kind": target.kind,
        "missing": len(target.values) - len(known),
        "mean": float(known.mean()) if len(known) and target.kind != "multiclass" else None,
        **({"classes": target.class_names} if target.class_names else {}),
    }
