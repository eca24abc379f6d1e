"""Snapshots in a form that tests can compare and write by hand."""


def list_pairs(snapshot):
    """{(node, node[, kind]): count or (count, amount)}, after checking that the form is canonical."""
    nodes = snapshot.nodes.to_pylist()
    keys = [(nodes[one], nodes[other]) for one, other in zip(snapshot.source, snapshot.target, strict=True)]
    assert nodes == sorted({node for key in keys for node in key})
    assert all(one < other for one, other in keys)
    if snapshot.kind is not None:
        keys = [(*key, snapshot.kinds[kind]) for key, kind in zip(keys, snapshot.kind, strict=True)]
        assert list(snapshot.kinds) == sorted({key[2] for key in keys})
    assert keys == sorted(set(keys))
    values = snapshot.count.tolist()
    if snapshot.amount is not None:
        values = zip(values, snapshot.amount.tolist(), strict=True)
    return dict(zip(keys, values, strict=True))


def list_contents(graphs):
    return {
        (graph, each.window): list_pairs(each) for graph, snapshots in graphs.items() for each in snapshots
    }
