"""Code repositories: which of their files are documents, and how one is told from data that has a script beside it."""

import re
from collections.abc import Iterable

from veritok._formats.choosing import (
    formats_for,
    is_about_the_rest,
    is_chosen,
    is_clutter,
    is_compressed,
    split_of,
    suffix_of,
)
from veritok._formats.faults import FileFault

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
# These have the suffix of a format, but are nobody's dataset.
_HOUSEKEEPING = re.compile(
    r"(?:\A|/)(?:(?:changelog|contributing|code_of_conduct)\.md|requirements[^/]*\.txt|(?:ts)?config\.json)\Z", _FLAGS
)
_HELPERS = {"js", "mjs", "cjs", "sh", "bash", "zsh", "bat", "ps1"}
_FEW_SCRIPTS = 3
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


class Contents:
    """The programs among some files, and the files that would be read as data, each with its size."""

    def __init__(self, files: Iterable[tuple[str, int]]) -> None:
        own = {path: size for path, size in files if not (is_clutter(path) or _NOT_ITS_OWN.search(path))}
        self.data = {path: size for path, size in own.items() if _may_be_data(path)}
        self.programs = {path: size for path, size in own.items() if is_program(path)}
        # A saved site has any number of scripts, and shell scripts fetch datasets.
        has_pages_or_tables = any(formats_for(path) != ["text"] for path in self.data)
        if has_pages_or_tables and not any(path.rpartition("/")[2] == "package.json" for path in own):
            self.programs = {path: size for path, size in self.programs.items() if suffix_of(path) not in _HELPERS}

    @property
    def is_data(self) -> bool:
        """Whether there are at most a few scripts, and they are smaller than the data."""
        is_larger = sum(self.data.values()) > sum(self.programs.values())
        return not self.programs or (is_larger and len(self.programs) <= _FEW_SCRIPTS)

    @property
    def has_much_data(self) -> bool:
        """Whether there is more than a repository's settings, documents and samples mostly come to."""
        return sum(self.data.values()) > max(_MUCH_DATA_BYTES, _MUCH_DATA_RATIO * sum(self.programs.values()))

    def doubt(self) -> FileFault:
        """What to say if the files could be read either way."""
        program, data = (max(files, key=files.__getitem__) for files in (self.programs, self.data))
        return FileFault(
            f'holds both source files and data, such as {program} and {data}: set format = "code" to read the '
            f'source files, or choose the data, as with members = ["*.{_extension(data)}"]'
        )


def is_repository(files: Iterable[tuple[str, int]], patterns: tuple[str, ...] | None = None) -> bool:
    """Whether a build reads the files as code. Raises `FileFault` if they could be either."""
    if patterns and any(map(is_program, patterns)):
        return True
    contents = Contents((path, size) for path, size in files if not patterns or is_chosen(path, patterns))
    if contents.data and not contents.is_data:
        raise contents.doubt()
    return not contents.is_data


def _may_be_data(path: str) -> bool:
    is_usual = is_about_the_rest(path, None) or _BUILD_FILE.search(path) or _HOUSEKEEPING.search(path)
    return is_chosen(path, None) and not is_usual


def _extension(path: str) -> str:
    return ".".join(path.split(".")[-2 if is_compressed(path) else -1 :])
