"""The model that a command is pointed at, and the SMILES column that it was trained on."""

from pathlib import Path
from typing import Any

from kerasgraph import backend, presets
from kerasgraph.models import GraphBackbone, GraphEnsemble, GraphTask
from kerasgraph.runs.folder import RunFolder
from kerasgraph.saving import load_model


def open_task(run: Path) -> tuple[Any, str | None]:
    """The task or ensemble of a finished run, or of a `.keras` file."""
    folder = RunFolder(run)
    record = folder.read_record() if folder.record.is_file() else {}
    if record.get("command") == "search":
        raise ValueError(f"{run} holds a search. Its predictions.csv has a row for every node.")
    if record.get("command") == "pretrain":
        raise ValueError(f"{run} holds a pretraining. Fine-tune it first, with `train --preset`.")
    if record and not folder.model.exists():
        raise ValueError(f"The run in {run} is not finished. Continue it with `train --resume`.")
    model = load_model(run, compile=False)
    if not isinstance(model, GraphTask | GraphEnsemble) or getattr(model, "LABELS_NODES", False):
        raise ValueError(f"{run} holds a {type(model).__name__}, not a task on whole graphs.")
    model.jit_compile = backend.SUPPORTS_XLA
    return model, record.get("smiles_column")


def open_backbone(name: str) -> tuple[GraphBackbone, str | None]:
    """That of a task, of an ensemble's first member, or of a preset with weights."""
    path, hint = Path(name), None
    is_run = (path / "run.json").exists() and not (path / presets.preset.CONFIG_FILE).exists()
    if path.is_file() or is_run:
        model, hint = open_task(path)
        backbone = (model.members[0] if isinstance(model, GraphEnsemble) else model).backbone
    elif presets.find_preset(name).has_weights:
        backbone = GraphBackbone.from_preset(name)
    else:
        raise ValueError(f"The preset {name} has no weights, so its vectors would be random.")
    backbone.jit_compile = backend.SUPPORTS_XLA
    return backbone, hint
