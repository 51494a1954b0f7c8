"""Source formats: from the bytes of a file to its records. Nothing here knows a store or a step.

`records.FileReader` is the way in. `sniffing` tells it what a file is, and a subclass of `base.Format` reads that. To
add a format, write that subclass in a module of its own, and give it a line in `configs/formats.py`. Compression,
encodings, archives, units, trials and audits then work for it as they do for the others.
"""
