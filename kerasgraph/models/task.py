"""The base of the graph tasks: a backbone, a head, and their stored form."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from kerasgraph import presets
from kerasgraph.data.descriptors import descriptor_columns, descriptor_functions
from kerasgraph.files import PathLike
from kerasgraph.layers import DescriptorScaling, GraphNormalization
from kerasgraph.models.backbone import GraphBackbone, open_preset
from kerasgraph.models.graph_model import GraphModel, dtype_scope, plain
from kerasgraph.models.initial_weights import draw_like_torch
from kerasgraph.models.task_training import TaskTraining

_HEAD_ARGUMENTS = ("head_dims", "head_activation", "head_norm", "head_dropout", "descriptors")


class GraphTask(TaskTraining, GraphModel):
    """A backbone with a head on its graph output.

    `fit`, `evaluate` and `predict` take a `GraphDataset`, or a list of SMILES or of
    graphs. Padding enters no loss and no metric, whichever Keras ones are compiled.

    Args:
        backbone: A `GraphormerBackbone` or a `GradformerBackbone`.
        num_tasks: The number of label columns.
        output_arguments: What a subclass's `output_layers` needs.
        head_dims: The widths of the head's hidden layers.
        head_activation: Their activation.
        head_norm: Normalise the last of them, as Graphormer does.
        head_dropout: On the input of the output layer.
        descriptors: Give the head RDKit's descriptors of each molecule too: `True` for
            all, or their names. The first `fit` sets their scales.
        target_names: A name for each task. `fit` takes them from its dataset.
        dtype: The head's dtype policy; by default the backbone's. Outputs are float32.
        name: The model's name.

    Example:
        >>> from kerasgraph.models import GradformerBackbone, GraphRegressor
        >>> GraphRegressor(GradformerBackbone(num_layers=1), 3, head_dims=[32]).output.shape
        (None, 3)
    """

    OUTPUT_ARGUMENTS: ClassVar[tuple[str, ...]] = ("num_tasks",)

    def __init__(
        self,
        backbone: GraphBackbone,
        num_tasks: int,
        output_arguments: dict[str, Any],
        /,
        *,
        head_dims: Sequence[int] = (),
        head_activation: str = "gelu",
        head_norm: bool = False,
        head_dropout: float = 0.0,
        descriptors: bool | Sequence[str] = False,
        target_names: Sequence[str] | None = None,
        dtype: Any = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(backbone, GraphBackbone):
            raise TypeError(
                f"`backbone` must be a graph backbone. Received: {backbone!r}. For a preset, use "
                f"{type(self).__name__}.from_preset(name)."
            )
        if not isinstance(num_tasks, int | np.integer) or num_tasks < 1:
            raise ValueError(f"`num_tasks` must be a positive integer. Received: {num_tasks!r}.")
        if target_names is not None and len(target_names) != num_tasks:
            raise ValueError(f"There are {len(target_names)} target names for {num_tasks} tasks.")
        if descriptors and self.LABELS_NODES:
            raise ValueError("`descriptors` describe whole molecules. A node task takes none.")
        descriptors = _descriptor_names(descriptors, backbone)
        values = (head_dims, head_activation, head_norm, head_dropout, descriptors)
        head = dict(zip(_HEAD_ARGUMENTS, values, strict=True))
        arguments = plain(
            {"num_tasks": num_tasks, **head, "target_names": target_names, **output_arguments}
        )

        inputs = dict(backbone.input)
        with dtype_scope(dtype or backbone.dtype_policy) as policy:
            x = backbone(backbone.input)["node_output" if self.LABELS_NODES else "graph_output"]
            if self.LABELS_NODES:
                x = ops.reshape(x, (-1, backbone.hidden_dim))
            if descriptors:
                inputs["descriptors"] = keras.Input((None, len(descriptors)), name="descriptors")
                extra = DescriptorScaling(name="descriptor_scaling", dtype=policy.variable_dtype)(
                    inputs["descriptors"]
                )
                extra = ops.reshape(ops.cast(extra, x.dtype), (-1, len(descriptors)))
                x = ops.concatenate([x, extra], axis=-1)
            for index, width in enumerate(head_dims):
                x = keras.layers.Dense(width, head_activation, name=f"head_dense_{index}")(x)
            if head_norm:
                x = GraphNormalization(name="head_norm")(x)
            x = keras.layers.Dropout(head_dropout, name="head_dropout")(x)
        outputs = self.output_layers(x, arguments, policy.variable_dtype)
        super().__init__(inputs=inputs, outputs=outputs, name=name)

        self.dtype_policy = policy
        self.arguments = arguments
        self.backbone = backbone
        self.loss_mean = keras.metrics.Mean(name="loss")
        self.featurizer = backbone.featurizer
        if self.featurizer and self.LABELS_NODES:  # keep the atoms in the order of the SMILES
            self.featurizer = dataclasses.replace(self.featurizer, canonical=False)
        self.node_schema, self.edge_schema = backbone.node_schema, backbone.edge_schema
        self.batch_spec = dataclasses.replace(
            backbone.batch_spec, names=frozenset([*inputs, "label_quota"]), descriptors=descriptors
        )
        if backbone.arguments.get("initialization") == "torch":
            draw_like_torch(self._head_weights().values())

    @staticmethod
    def output_layers(x: Any, arguments: dict[str, Any], dtype: str) -> Any:
        """The predictions, from the head's last hidden state."""
        raise NotImplementedError

    @property
    def num_tasks(self) -> int:
        return int(self.arguments["num_tasks"])

    @property
    def target_names(self) -> list[str] | None:
        names: list[str] | None = plain(self.arguments["target_names"])
        return names

    def get_config(self) -> dict[str, Any]:
        backbone = keras.saving.serialize_keras_object(self.backbone)
        return {**super().get_config(), "backbone": backbone}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        backbone = keras.saving.deserialize_keras_object(config["backbone"])
        return super().from_config({**config, "backbone": backbone})

    @classmethod
    def from_preset(
        cls,
        preset: PathLike,
        load_weights: bool = True,
        load_head: bool | None = None,
        **overrides: Any,
    ) -> Any:
        """Build from a name in `list_presets()`, a folder or `"hf://owner/repository"`.

        Args:
            preset: Where the configuration and any weights are.
            load_weights: Whether to load the preset's weights, if it has any.
            load_head: Whether to load its head too. By default a stored head is loaded,
                unless it is another kind of task's or `overrides` change the outputs;
                then the head is new, and a warning says so.
            **overrides: Arguments of the task or of its backbone, and `atom_offset`
                for a Graphormer that `transformers` saved.
        """
        found = open_preset(preset, load_weights, overrides)
        stored = found.config.get("task", {})
        if stored and stored["class"] is None:  # a checkpoint's bare outputs, which any task reads
            outputs = stored["config"]["num_tasks"]
            name = "num_classes" if overrides.get("num_classes") else "num_tasks"
            stored = {"class": cls.__name__, "config": {"num_tasks": 1, name: outputs}}
        mine = cls.argument_names() - {"backbone", "dtype"}
        own = {name: value for name, value in overrides.items() if name in mine}
        rest = {name: value for name, value in overrides.items() if name not in mine}
        backbone = GraphBackbone.from_found(found, rest)

        fits = stored.get("class") == cls.__name__ and all(
            own[name] == stored["config"].get(name) for name in cls.OUTPUT_ARGUMENTS if name in own
        )
        load_weights = load_weights and found.has_weights
        if load_head and not (fits and load_weights):
            raise ValueError(f"{preset} has no head for a {cls.__name__} with these outputs.")
        if load_head is None and load_weights and stored and not fits:
            warnings.warn(
                f"The head stored in {preset} is for other outputs, so this model has a new, "
                "untrained head. Pass load_head=False if that is what you want.",
                stacklevel=2,
            )
        keep = fits and load_head is not False
        config = {**found.config.get("head", {}), **(stored["config"] if keep else {}), **own}
        model = cls(backbone, **config)  # type: ignore[call-arg]
        if load_weights:
            tensors = found.read_weights()
            backbone.load_tensors(tensors, found)
            if keep or not stored:
                head = {k: v for k, v in tensors.items() if not k.startswith("backbone/")}
                weights = model._head_weights() if keep else {}
                unscaled = [n for n in weights if found.checkpoint and "target_scaling/" in n]
                presets.assign_weights(weights, head, str(preset), optional=unscaled)
        return model

    def save_to_preset(self, folder: PathLike) -> None:
        """Write the configuration and the weights to a new folder, for `from_preset`."""
        config, tensors = self.backbone.preset_parts()
        arguments = plain(self.arguments)
        config["head"] = {name: arguments.pop(name) for name in _HEAD_ARGUMENTS}
        config["task"] = {"class": type(self).__name__, "config": arguments}
        tensors.update({name: np.array(v.numpy()) for name, v in self._head_weights().items()})
        presets.write_preset(folder, config, tensors)

    def weights_by_name(self) -> dict[str, keras.Variable]:
        inside = {f"backbone/{name}": v for name, v in self.backbone.weights_by_name().items()}
        return {**inside, **self._head_weights()}

    def _head_weights(self) -> dict[str, keras.Variable]:
        weights, prefix = super().weights_by_name(), f"{self.backbone.name}/"
        return {name: v for name, v in weights.items() if not name.startswith(prefix)}


def _descriptor_names(choice: bool | Sequence[str], backbone: GraphBackbone) -> tuple[str, ...]:
    """A model stores the names, as another version of RDKit may have more descriptors."""
    if not choice:
        return ()
    if backbone.featurizer is None:
        raise ValueError("`descriptors` are computed from SMILES, which this model does not read.")
    if isinstance(choice, bool):
        return tuple(descriptor_functions())
    names = (choice,) if isinstance(choice, str) else tuple(choice)
    descriptor_columns(names)
    return names
