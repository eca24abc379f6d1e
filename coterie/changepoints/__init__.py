"""Infer when each node's present membership began, from changes of nodes, of groups and of whole windows."""
