"""How hard each node is, and the step that the edges' scores take. docs/gassip.md derives them."""

import math
from collections.abc import Sequence

from keras import ops

from kerasgraph.layers.common import Tensor
from kerasgraph.search.edges import Edges, nonzero

_LARGEST_STEP = 3.0


def likeliest(mixtures: Sequence[Tensor], count: int) -> list[list[Tensor]]:
    """The `count` architectures with the largest products of probabilities, one-hot by layer."""
    scores = ops.zeros((1,))
    chosen: list[Tensor] = []
    # The best architectures begin with the best beginnings, so a beam of `count` is exact.
    for mixture in mixtures:
        size = mixture.shape[0]
        joint = ops.reshape(scores[:, None] + ops.log(mixture + 1e-30), (-1,))
        scores, best = ops.top_k(joint, min(count, scores.shape[0] * size))
        chosen = [ops.take(layer, best // size, axis=0) for layer in chosen]
        chosen.append(ops.one_hot(best % size, size, dtype="float32"))
    return [[layer[n] for layer in chosen] for n in range(scores.shape[0])]


def node_weights(
    outputs: Tensor,
    labels: Tensor,
    disagreement: Tensor,
    edges: Edges,
    label_weight: float,
    node_view_weight: float,
) -> Tensor:
    """The softmax over nodes of the mean difficulty of their edges.

    Args:
        outputs: `(nodes, classes)`, the supernet's probabilities.
        labels: `(nodes,)` pseudo-labels.
        disagreement: For each undirected edge, the spread of its gradient over architectures.
        edges: With weights of 1.
    """

    def mean_at_nodes(values: Tensor) -> Tensor:
        return edges.collect(values) / nonzero(edges.degree)

    units = outputs / ops.norm(outputs, axis=-1, keepdims=True)
    cosine = ops.sum(edges.at_sources(units) * edges.at_targets(units), -1)
    differs = ops.cast(ops.not_equal(edges.at_sources(labels), edges.at_targets(labels)), "float32")
    node_view = mean_at_nodes(cosine) + label_weight * mean_at_nodes(differs)
    # Gradients shrink as graphs grow, so their spread is brought to the scale of a cosine.
    spread = disagreement / (disagreement + ops.mean(disagreement) + 1e-30)
    architecture_view = mean_at_nodes(ops.concatenate([spread, spread]))
    return ops.softmax(architecture_view + node_view_weight * node_view)


def mask_entropy(logits: Tensor) -> Tensor:
    """The mean binary entropy of `sigmoid(logits)`."""
    return ops.mean(ops.softplus(logits) - logits * ops.sigmoid(logits))


def combine(gradients: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Each edge's mean gradient over its spread, within bounds, and that spread."""
    mean = sum(gradients) / len(gradients)
    spread = ops.sqrt(sum(ops.square(gradient - mean) for gradient in gradients))
    spread = spread / math.sqrt(len(gradients))
    return ops.clip(mean / (spread + 1e-20), -_LARGEST_STEP, _LARGEST_STEP), spread
