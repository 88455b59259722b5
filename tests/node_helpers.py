import numpy as np

import kerasgraph as kg


def communities(nodes=60, classes=3, sparse=False, seed=0):
    """Noisy features, edges mostly within a class, and a last node without any."""
    rng = np.random.default_rng(seed)
    labels = np.arange(nodes) % classes
    features = np.eye(classes, 5)[labels] + 0.5 * rng.normal(size=(nodes, 5))
    if sparse:
        features = np.zeros((nodes, 45))
        for _ in range(3):
            features[np.arange(nodes), 10 * labels + rng.integers(14, size=nodes)] += 1
    chance = np.where(labels[:, None] == labels, 0.2, 0.02)[:-1, :-1]
    edges = np.argwhere(np.triu(rng.random(chance.shape) < chance, 1))
    return kg.data.NodeGraph(features, edges, labels, *np.split(np.arange(nodes), 3))


def write_tables(graph, folder, labels=None):
    """The graph as `nodes.csv` and `edges.csv`, with ids `n0`, `n1`, ..."""
    parts = {node: part for part, nodes in graph.parts.items() for node in nodes}
    labels = ["abc"[label] for label in graph.labels] if labels is None else labels
    lines = ["id,label,split," + ",".join(f"x{n}" for n in range(graph.num_features))]
    for node, row in enumerate(graph.features):
        lines.append(",".join([f"n{node}", labels[node], parts[node], *map(str, row)]))
    folder.mkdir(exist_ok=True)
    (folder / "nodes.csv").write_text("\n".join(lines))
    pairs = "".join(f"n{a},n{b}\n" for a, b in graph.edges)
    (folder / "edges.csv").write_text("source,target\n" + pairs)
    return folder / "nodes.csv", folder / "edges.csv"
