"""Digests, the store, Merkle trees, manifests, refs and shard files."""
