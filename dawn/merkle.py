"""Merkle trees and inclusion proofs of RFC 9162, section 2.1."""

from collections.abc import Iterable, Sequence
from hashlib import sha256


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def _node(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Tree:
    """Pairs nodes level by level and carries an odd one up, which gives the RFC's shape."""

    def __init__(self, leaves: Iterable[bytes]) -> None:
        level = [leaf_hash(leaf) for leaf in leaves]
        self.size = len(level)
        self._levels = [level]
        while len(level) > 1:
            carried = level[-1:] if len(level) % 2 else []
            level = [*map(_node, level[0::2], level[1::2]), *carried]
            self._levels.append(level)
        self.root = level[0] if level else sha256().digest()

    def proof(self, index: int) -> list[bytes]:
        siblings = ((level, (index >> height) ^ 1) for height, level in enumerate(self._levels))
        return [level[sibling] for level, sibling in siblings if sibling < len(level)]


def includes(root: bytes, size: int, index: int, hashed_leaf: bytes, proof: Sequence[bytes]) -> bool:
    """Whether `proof` puts the leaf at `index` in the tree of `size` leaves with this root."""
    if not 0 <= index < size or any(len(digest) != 32 for digest in (root, hashed_leaf, *proof)):
        return False
    node, last, siblings = hashed_leaf, size - 1, iter(proof)
    while last:
        if index % 2 or index < last:
            sibling = next(siblings, None)
            if sibling is None:
                return False
            node = _node(sibling, node) if index % 2 else _node(node, sibling)
        index, last = index >> 1, last >> 1
    return node == root and next(siblings, None) is None
