from itertools import permutations

from fieldterm.chatlog.model import Node
from fieldterm.chatlog.store.counts import count_nodes


def test_branches_are_counted_in_any_order_of_the_nodes():
    parents = {"root": None, "fork": "root", "a": "fork", "b": "fork", "c": "b", "orphan": "gone"}
    nodes = [Node(node_id, parent, []) for node_id, parent in parents.items()]
    assert {count_nodes(order).branches for order in permutations(nodes)} == {3}
