"""One module or package a step: plain functions from digests to digests, called by builder and auditor alike."""
