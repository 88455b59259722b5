"""What the commands show while they work."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import keras
from rich import progress
from rich.console import Console

from kerasgraph.data.dataset import InvalidRow
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.scores import HEADLINE, TITLES
from kerasgraph.runs.source import Source

_MOST_INVALID = 20
_OTHER_FORMATS = (".gz", ".json", ".parquet", ".sdf", ".smi", ".tsv", ".xls", ".xlsx", ".zip")
_ALSO = {
    "regression": {"mae": "MAE", "r2": "R²"},
    "binary": {"pr_auc": "PR-AUC", "accuracy": "accuracy"},
    "multiclass": {"roc_auc": "ROC-AUC"},
}


class Display:
    """Progress bars on a terminal, and one line an epoch elsewhere."""

    def __init__(self) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bars: _Bars | None = None

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *error: object) -> None:
        if self._bars is not None:
            self._bars.view.stop()  # gives the cursor back after an error or Ctrl-C

    def say(self, text: str) -> None:
        self.console.print(text)

    def show_source(self, source: Source, most: int | None = _MOST_INVALID) -> None:
        invalid = source.dataset.invalid
        self._show_rows(source.table.source, source.dataset.num_rows, len(invalid), invalid[:most])
        for note in source.table.notes:
            self.say(note)

    def show_training_source(self, source: Source) -> None:
        self.show_source(source)
        if source.dataset.invalid:
            self.say(f"Skipping {len(source.dataset.invalid)} invalid row(s).")

    def note_output_name(self, path: Path) -> None:
        """Other programs judge a file by its suffix, and would misread ours."""
        if path.suffix.lower() in _OTHER_FORMATS:
            self.say(f"Note: {path} will be plain CSV, despite its suffix. Name it .csv.")

    def following(self, parts: Iterable[Source], total: int) -> Iterator[Source]:
        """Pass a source's parts on under a progress bar, and then show it as `show_source` does."""
        name, count, first = "", 0, list[InvalidRow]()
        with progress.Progress(console=self.console, disable=not self.console.is_terminal) as bar:
            rows = bar.add_task("Rows", total=total)
            for part in parts:
                name, invalid = part.table.source, part.dataset.invalid
                count, first = count + len(invalid), [*first, *invalid][:_MOST_INVALID]
                yield part
                bar.advance(rows, part.dataset.num_rows)
        self._show_rows(name, total, count, first)

    def _show_rows(self, name: str, rows: int, invalid: int, listed: list[InvalidRow]) -> None:
        self.say(f"{name}: {rows} rows, {rows - invalid} valid, {invalid} invalid.")
        for row in listed:
            self.say(f"  {row}")
        if invalid > len(listed):
            self.say(f"  and {invalid - len(listed)} more; `kerasgraph check` lists them all")

    def show_epoch(self, row: dict[str, Any]) -> None:
        name = next(key[4:] for key in row if key.removeprefix("val_") in TITLES)
        text = f"loss {row['loss']:.4g}, validation {TITLES[name]} {_number(row[f'val_{name}'])}"
        if self.console.is_terminal and self._bars is not None:
            self._bars.view.update(self._bars.epochs, note=text)
        else:
            self.say(f"Epoch {row['epoch']}: {text}")

    def progress_bars(self) -> keras.callbacks.Callback:
        self._bars = _Bars(self.console)
        return self._bars

    def show_result(self, metrics: dict[str, Any], folder: RunFolder) -> None:
        kind = metrics["kind"]
        name = HEADLINE[kind]
        guess = "the mean" if kind == "regression" else "the commonest class"
        for member in metrics.get("members", [metrics]):
            self.say(f"Kept epoch {member['best_epoch']} of {member['epochs']}.")
        if kind == "regression" and "per_target" in metrics["test"]:
            self.say(
                "  In training and in picking the epoch, targets count in their standard "
                "deviations. The errors shown are in their own units."
            )
        self.say(f"Validation {TITLES[name]}: {_number(metrics['val'][name])}")
        self.say(
            f"Test {TITLES[name]}: {_number(metrics['test'][name])} "
            f"(predicting {guess}: {_number(metrics['test_baseline'][name])})"
        )
        others = (f"{title} {_number(metrics['test'][key])}" for key, title in _ALSO[kind].items())
        self.say(f"  also: {', '.join(others)}")
        for target, scores in metrics["test"].get("per_target", {}).items():
            self.say(f"  {target}: {_number(scores[name])}")
        self.say(f"The model, the test predictions and {folder.report.name} are in {folder.path}.")


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4g}"


class _Bars(keras.callbacks.Callback):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self.view = progress.Progress(
            "{task.description}",
            progress.BarColumn(bar_width=20),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            "{task.fields[note]}",
            console=console,
            disable=not console.is_terminal,
            refresh_per_second=4,
        )
        self.epochs = self.view.add_task("Epochs", note="compiling")
        self._batches = self.view.add_task("Batches", note="")

    def on_train_begin(self, logs: Any = None) -> None:
        self.view.start()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.view.update(self.epochs, total=self.params["epochs"], completed=epoch)
        self.view.reset(self._batches, total=self.params["steps"], note="")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.view.update(self._batches, completed=batch + 1)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.view.update(self.epochs, completed=epoch + 1)

    def on_train_end(self, logs: Any = None) -> None:
        self.view.remove_task(self._batches)
        self.view.stop()
