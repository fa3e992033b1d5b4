from hashlib import sha256

import pytest

from dawn import merkle


def naive_root(leaves):
    if len(leaves) == 1:
        return sha256(b"\x00" + leaves[0]).digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\x01" + naive_root(leaves[:split]) + naive_root(leaves[split:])).digest()


@pytest.mark.parametrize("size", [*range(1, 20), 64, 65, 127])
def test_the_tree_is_the_rfcs_and_proves_each_leaf_in_its_place_only(size):
    leaves = [bytes([n]) for n in range(size)]
    tree = merkle.Tree(leaves)
    assert tree.root == naive_root(leaves)
    for index, leaf in enumerate(leaves):
        proof, hashed = tree.proof(index), merkle.leaf_hash(leaf)
        assert merkle.includes(tree.root, size, index, hashed, proof)
        assert not merkle.includes(tree.root, size, index + 1, hashed, proof)
        assert not merkle.includes(tree.root, size, index, merkle.leaf_hash(b"other"), proof)
        assert not merkle.includes(tree.root, size, index, hashed, [*proof, tree.root])


def test_a_proof_does_not_pass_for_an_understated_count():
    tree = merkle.Tree(bytes([n]) for n in range(200))
    passing = [
        n for n in range(1, 201) if merkle.includes(tree.root, n, 0, merkle.leaf_hash(b"\0"), tree.proof(0))
    ]
    assert min(passing) == 129  # the proof's length gives the count away to within a factor of two
