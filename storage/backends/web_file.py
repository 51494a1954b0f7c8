# SHIM: `storage/__init__.pyi` lists this module, and nothing uses it. Delete both, and the line for `s3` there.
