"""The base of the graph backbones."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from kerasgraph import presets
from kerasgraph.data import InputSpec, MoleculeFeaturizer
from kerasgraph.data.dataset import is_packed
from kerasgraph.data.featurizer import ATOM_VOCAB_SIZES, BOND_VOCAB_SIZES
from kerasgraph.data.schema import Schema
from kerasgraph.files import PathLike
from kerasgraph.layers.gfsa_options import choose_layers
from kerasgraph.layers.graph_filter_attention import COEFFICIENTS
from kerasgraph.models.graph_model import GraphModel, plain

Featurizer = MoleculeFeaturizer | Mapping[str, Any] | str | None


class GraphBackbone(GraphModel):
    """Maps a packed batch to a dict of two outputs, which are zero for padding:

    - `node_output`: `(rows, nodes, hidden_dim)`
    - `graph_output`: `(rows * slots, hidden_dim)`

    Every backbone takes these arguments:

    - `node_schema`, `edge_schema`: each integer column's number of categories, or the
      width of float features; `None` for no edge features. By default OGB's atoms and bonds.
    - `featurizer`: a `MoleculeFeaturizer`, its config, or `None` for a model that does
      not read SMILES. By default the canonical one, if the schemas are OGB's.
    - `gfsa`: the layers that use `GraphFilterAttention`: `False`, `True`, `"even"`
      (0, 2, ...) or a list of indices. `gfsa_order`, `gfsa_exact` and `gfsa_learn` are
      that layer's `order`, `exact` and `learn`.
    - `dtype`: a dtype policy, such as `"mixed_bfloat16"`.

    Example:
        >>> backbone = GraphBackbone.from_preset("graphormer_small", num_layers=1)
        >>> type(backbone).__name__
        'GraphormerBackbone'
    """

    def finish(self, arguments: dict[str, Any], policy: keras.DTypePolicy, **spec: Any) -> None:
        """Record the constructor's arguments, once the functional graph exists."""
        self.dtype_policy = policy
        self.featurizer = _resolve_featurizer(arguments)
        config = None if self.featurizer is None else self.featurizer.get_config()
        self.arguments = plain({**arguments, "featurizer": config})
        self.node_schema, self.edge_schema = arguments["node_schema"], arguments["edge_schema"]
        self.num_layers, self.num_heads = arguments["num_layers"], arguments["num_heads"]
        self.hidden_dim = arguments["hidden_dim"]
        self.batch_spec = InputSpec(frozenset(self.input), **spec)

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        """Embed a dataset, SMILES or graphs, in input order.

        Returns `graph_output`, `(inputs, hidden_dim)`, and `node_output`, a list of
        `(nodes, hidden_dim)` arrays in the featurizer's atom order. An invalid molecule
        has NaN in the first and `None` in the second.
        """
        if is_packed(x):
            return super().predict(x, batch_size, *args, **kwargs)
        dataset = self.as_dataset(x)
        if not dataset.num_graphs:
            graphs = np.full((dataset.num_rows, self.hidden_dim), np.nan, np.float32)
            return {"graph_output": graphs, "node_output": [None] * dataset.num_rows}
        batches = self.batches(dataset, batch_size, standard_shapes=True)
        outputs = [self.predict_on_batch(batch[0]) for batch in batches]
        graphs = np.concatenate([output["graph_output"] for output in outputs])
        return {
            "graph_output": batches.unpack_graphs(graphs),
            "node_output": batches.unpack_nodes([output["node_output"] for output in outputs]),
        }

    @classmethod
    def from_preset(cls, preset: PathLike, load_weights: bool = True, **overrides: Any) -> Any:
        """Build from a name in `list_presets()`, a folder or `"hf://owner/repository"`.

        Args:
            preset: Where the configuration and any weights are.
            load_weights: Whether to load the preset's weights, if it has any. They must
                all fit; only GFSA's coefficients may be new.
            **overrides: Constructor arguments, and `atom_offset` for a Graphormer that
                `transformers` saved.
        """
        found = open_preset(preset, load_weights, overrides)
        backbone = cls.from_found(found, overrides)
        if load_weights and found.has_weights:
            backbone.load_tensors(found.read_weights(), found)
        return backbone

    @classmethod
    def from_found(cls, preset: presets.Preset, overrides: dict[str, Any]) -> "GraphBackbone":
        """A preset's architecture, with random weights."""
        class_name = preset.config["backbone"].get("class")
        kind = keras.saving.get_registered_object(f"kerasgraph>{class_name}")
        if not (isinstance(kind, type) and issubclass(kind, cls)):
            raise ValueError(f"{preset.source} holds a {class_name}, not a {cls.__name__}.")
        unknown = sorted(set(overrides) - kind.argument_names())
        if unknown:
            raise TypeError(
                f"{class_name} has no argument {unknown[0]!r}. It takes: "
                f"{', '.join(sorted(kind.argument_names()))}."
            )
        config = dict(preset.config["backbone"]["config"])
        if {"node_schema", "edge_schema"} & set(overrides):
            config["featurizer"] = "auto"
        return kind(**{**config, **overrides})

    def load_tensors(self, tensors: Mapping[str, np.ndarray], preset: presets.Preset) -> None:
        """Load the `backbone/` part of a preset's tensors."""
        variables = {f"backbone/{name}": v for name, v in self.weights_by_name().items()}
        stored = preset.config["backbone"]["config"]
        had = choose_layers(stored.get("gfsa"), stored.get("num_layers", self.num_layers))
        new = [
            f"backbone/block_{index}/attention/{name}"
            for index in set(range(self.num_layers)) - set(had)
            for name in COEFFICIENTS
        ]
        mine = {name: tensor for name, tensor in tensors.items() if name.startswith("backbone/")}
        presets.assign_weights(variables, mine, preset.source, optional=new)

    def preset_parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """This backbone's share of a preset's configuration and tensors."""
        config = {"backbone": {"class": type(self).__name__, "config": plain(self.arguments)}}
        weights = self.weights_by_name().items()
        return config, {f"backbone/{name}": np.array(v.numpy()) for name, v in weights}

    def save_to_preset(self, folder: PathLike) -> None:
        """Write the configuration and the weights to a new folder, for `from_preset`."""
        presets.write_preset(folder, *self.preset_parts())


def open_preset(preset: PathLike, load_weights: bool, overrides: dict[str, Any]) -> presets.Preset:
    """Find a graph model's preset, and take the converter's options out of `overrides`."""
    found = presets.find_preset(preset)
    if found.task_module == "hub":
        raise ValueError(f"{preset} is not a graph model. Load it with a task of kerasgraph.hub.")
    options = {"atom_offset": overrides.pop("atom_offset")} if "atom_offset" in overrides else {}
    return found.resolved(**options) if load_weights else found


def make_inputs(
    names: list[str], node_schema: Schema, edge_schema: Schema, **widths: int
) -> dict[str, keras.KerasTensor]:
    """The named inputs, and the four that every backbone has. docs/data.md describes them."""

    def features(schema: Schema) -> tuple[tuple[int | None, ...], str]:
        if isinstance(schema, int):
            return (None, schema), "float32"
        return (None, len(schema or ())), "int32"

    if not node_schema:
        raise ValueError("`node_schema` must describe at least one feature. See `dataset.schema`.")
    layout = {
        "node_features": features(node_schema),
        "padding_mask": ((None,), "bool"),
        "graph_ids": ((None,), "int32"),
        "graph_mask": ((None,), "bool"),
        "degrees": ((None,), "int32"),
        "random_walk": ((None, widths.get("random_walk_steps")), "float32"),
        "laplacian": ((None, widths.get("laplacian_vectors")), "float32"),
        "distances": ((None, None), "int32"),
        "path_edges": ((None, None, widths.get("max_hops")), "int32"),
        "edge_features": features(edge_schema),
        "edge_index": ((None, 2), "int32"),
        "edge_mask": ((None,), "bool"),
        "typical": ((), "bool"),
    }
    return {
        name: keras.Input(layout[name][0], dtype=layout[name][1], name=name)
        for name in sorted(["node_features", "padding_mask", "graph_ids", "graph_mask", *names])
    }


def gfsa_by_layer(arguments: dict[str, Any]) -> list[dict[str, Any] | None]:
    """Each block's `gfsa` argument."""
    count = arguments["num_layers"]
    if not isinstance(count, int) or count < 1:
        raise ValueError(f"`num_layers` must be a positive integer. Received: {count!r}.")
    chosen = choose_layers(arguments["gfsa"], count)
    options = {name: arguments[f"gfsa_{name}"] for name in ("order", "exact", "learn")}
    return [options if index in chosen else None for index in range(count)]


def constructor_arguments(scope: dict[str, Any]) -> dict[str, Any]:
    """A constructor's `locals()`, taken first thing, less what `GraphModel` stores itself."""
    return {k: v for k, v in scope.items() if k not in ("self", "__class__", "name", "dtype")}


def _resolve_featurizer(arguments: dict[str, Any]) -> MoleculeFeaturizer | None:
    featurizer = arguments["featurizer"]
    if featurizer == "auto":
        nodes, edges = plain([arguments["node_schema"], arguments["edge_schema"]])
        molecular = nodes == list(ATOM_VOCAB_SIZES) and edges in (list(BOND_VOCAB_SIZES), None)
        return MoleculeFeaturizer() if molecular else None
    if featurizer is None or isinstance(featurizer, MoleculeFeaturizer):
        return featurizer
    return MoleculeFeaturizer(**featurizer)
