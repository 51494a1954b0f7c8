"""Code repositories: which of their files are documents, and how one is told from data that has a script beside it."""

import re
from collections.abc import Iterable

from veritok._formats.choosing import ARCHIVE_SUFFIXES, formats_for, is_chosen, is_compressed, suffix_of
from veritok._formats.faults import FileFault
from veritok._formats.splits import split_of

# What the default choice reads of an archive is not in its manifest, so these are frozen with their edition.
_PROGRAMS = {
    *("py", "pyi", "pyx", "pxd", "r", "jl", "rb", "php", "pl", "pm", "lua", "tcl", "sql", "sh", "bash", "zsh", "fish"),
    *("c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "cu", "cuh", "m", "mm", "s", "asm", "f", "f90", "v", "sv"),
    *("vhd", "vhdl", "rs", "go", "zig", "nim", "swift", "dart", "cs", "fs", "vb", "java", "kt", "kts", "scala"),
    *("groovy", "clj", "cljs", "el", "lisp", "scm", "rkt", "hs", "ml", "mli", "ex", "exs", "erl", "hrl", "elm", "lean"),
    *("js", "jsx", "mjs", "cjs", "ts", "tsx", "vue", "svelte", "sol", "pas", "adb", "ads", "cob", "ps1", "bat", "tf"),
}
_BESIDE_PROGRAMS = {
    *("md", "markdown", "mdx", "rst", "adoc", "org", "tex", "txt", "text", "rmd", "qmd"),
    *("json", "toml", "yaml", "yml", "xml", "ini", "cfg", "conf", "properties", "proto", "graphql"),
    *("html", "htm", "xhtml", "css", "scss", "sass", "less", "cmake", "mk", "gradle", "bzl", "nix", "in", "ac", "am"),
}
_FLAGS = re.ASCII | re.IGNORECASE
_BUILD_FILE = re.compile(
    r"(?:\A|/)(?:(?:gnu)?makefile|dockerfile|gemfile|rakefile|justfile|cmakelists\.txt|meson\.build|pyproject\.toml"
    r"|setup\.py|package\.json|composer\.json|cargo\.toml|go\.mod|pom\.xml|build\.gradle|[^/]*\.csproj)\Z",
    _FLAGS,
)
_PLAIN_DOCUMENT = re.compile(r"(?:\A|/)(?:readme|licen[cs]e|copying|notice|authors|changelog|changes|news)\Z", _FLAGS)
# Installed, generated, or saved by a browser with a page.
_NOT_ITS_OWN = re.compile(
    r"(?:\A|/)(?:node_modules|site-packages|[^/]*\.egg-info)/|_files/[^/]*\.(?:js|css|php)\Z"
    r"|(?:\.min\.(?:js|css)|-lock\.(?:json|yaml))\Z",
    _FLAGS,
)
_MUCH_DATA_BYTES, _MUCH_DATA_RATIO = 2**16, 10


def is_program(path: str) -> bool:
    """Whether a file has the suffix of a programming language."""
    return suffix_of(path) in _PROGRAMS


def is_source_file(path: str) -> bool:
    """Whether a repository's file is read by default: its code, settings and documents are, and its data is not."""
    if _NOT_ITS_OWN.search(path) or is_compressed(path):
        return False
    if suffix_of(path) == "txt" and split_of(path.rpartition("/")[2]) and "requirements" not in path:
        return False
    has_name = _BUILD_FILE.search(path) or _PLAIN_DOCUMENT.search(path)
    return is_program(path) or suffix_of(path) in _BESIDE_PROGRAMS or bool(has_name)


def is_repository(files: Iterable[tuple[str, int]], patterns: tuple[str, ...] | None = None) -> bool:
    """Whether the files, each with its size, are to be read as code. Raises `FileFault` if they could be either."""
    if patterns:
        return any(is_program(path) and is_chosen(path, patterns) for path, _ in files)
    own = {path: size for path, size in files if not _NOT_ITS_OWN.search(path)}
    programs = [path for path in own if is_program(path)]
    data = [path for path in own if _may_be_data(path)]
    tables = [path for path in data if not is_source_file(path)]
    has_build_file = any(map(_BUILD_FILE.search, own))
    if not programs or not (len(programs) > len(data) or (has_build_file and len(programs) >= len(tables))):
        return False
    if sum(own[path] for path in data) > max(_MUCH_DATA_BYTES, _MUCH_DATA_RATIO * sum(own[path] for path in programs)):
        largest = max(data, key=own.__getitem__)
        raise FileFault(
            f"holds source files and far more data, such as {largest}: "
            'set format = "code" to read the source files, or give the data files alone'
        )
    return True


def _may_be_data(path: str) -> bool:
    if formats_for(path) == ["text"]:
        return not is_source_file(path)
    return bool(formats_for(path)) or suffix_of(path) in ARCHIVE_SUFFIXES
