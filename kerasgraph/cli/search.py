"""`kerasgraph search`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from kerasgraph.cli.display import Display
from kerasgraph.data import catalog, read_node_csv
from kerasgraph.runs.searching import SEARCH_EPOCHS, SearchFolder, run_search
from kerasgraph.search.retraining import FINALISTS, RETRAIN_EPOCHS


class Pruning(enum.StrEnum):
    structured = "structured"
    unstructured = "unstructured"


def search(
    out: Annotated[Path, typer.Option(help="The folder for the run.")],
    name: Annotated[str | None, typer.Argument(help=f"{', '.join(catalog.NODE_GRAPHS)}.")] = None,
    nodes: Annotated[Path | None, typer.Option(help="A table: id, label, split, features.")] = None,
    edges: Annotated[Path | None, typer.Option(help="A table: source, target.")] = None,
    edge_sparsity: Annotated[float, typer.Option(help="The share of edges to remove.")] = 0.1,
    weight_sparsity: Annotated[float, typer.Option(help="That of parameters.")] = 0.5,
    pruning: Annotated[Pruning, typer.Option(help="Whole units, or single weights.")] = (
        Pruning.structured
    ),
    hidden_dim: Annotated[int, typer.Option(min=1, help="The width before pruning.")] = 64,
    num_layers: Annotated[int, typer.Option(min=2, help="The most layers.")] = 2,
    epochs: Annotated[int, typer.Option(min=1, help="Of the search.")] = SEARCH_EPOCHS,
    retrain_epochs: Annotated[int, typer.Option(min=1, help="At the most.")] = RETRAIN_EPOCHS,
    finalists: Annotated[int, typer.Option(min=1, help="Architectures to retrain.")] = FINALISTS,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31 - 1, help="For the weights, and a random split.")
    ] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier run.")] = False,
) -> None:
    """Search for a small network and a sparser graph that classify a graph's nodes."""
    folder = SearchFolder(out)
    folder.check_usable(False, overwrite, inputs=[given for given in (nodes, edges) if given])
    if name and not nodes and not edges:
        graph, source = catalog.load_node_graph(name, seed), name
    elif nodes and edges and not name:
        graph, source = read_node_csv(nodes, edges, seed), f"{nodes}, {edges}"
    else:
        raise ValueError("Pass either a graph's name, or both --nodes and --edges.")
    say = Display().say
    say(f"{source}: {graph}")
    for note in graph.notes:
        say(f"  {note}")
    settings = {
        "edge_sparsity": edge_sparsity,
        "weight_sparsity": weight_sparsity,
        "pruning": pruning.value,
        "hidden_dim": hidden_dim,
        "num_layers": num_layers,
    }
    found = run_search(
        graph, source, settings, epochs, retrain_epochs, finalists, seed, folder, say
    )
    say(f"Parameters: {found['parameters']:,} of {found['unpruned_parameters']:,}")
    say(f"Edges: {found['edges_kept']:,} of {found['edges']:,}")
    say(f"Validation accuracy: {found['val_accuracy']:.4g}")
    say(f"Test accuracy: {found['test_accuracy']:.4g}")
    say(f"The model, the edges, the predictions and {folder.report.name} are in {folder.path}.")
