"""Describing an artifact, as values for `show` or as a page for `report`. This checks nothing."""
