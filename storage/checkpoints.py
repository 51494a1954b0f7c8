"""# SHIM: the whole module."""

from veritok.storage.manifests import CheckpointManifest, read_manifest

__all__ = ["CheckpointManifest", "read_artifact"]

read_artifact = read_manifest  # SHIM
