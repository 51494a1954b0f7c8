"""The table of commands. The overview is printed straight from it: loading the parser would take most of its time."""

from typing import NamedTuple


class _Command(NamedTuple):
    name: str
    function: str
    """As `module:name`. The module is in this package, and is imported only to run it."""
    summary: str


GROUPS = {
    "Build a dataset": (
        _Command("init", "recipes:init", "Look at data, and write a recipe for it."),
        _Command("plan", "recipes:plan", "Say what a build would download, reuse and make."),
        _Command("build", "build:build", "Build a recipe into a store."),
        _Command("tokenizer", "tokenizer:app", "Import, train, hash, compare and run tokenizers."),
    ),
    "Tune filters": (
        _Command("sample", "sample:sample", "Print random documents: kept, dropped or cut."),
        _Command("report", "catalog:report", "Describe a dataset or checkpoint in one HTML page."),
        _Command("diff", "catalog:diff", "Say what differs between two builds."),
    ),
    "Train": (
        _Command("fetch", "files:fetch", "Check an artifact and write it as ordinary files."),
        _Command("export", "files:export", "Write a dataset in the format of Megatron or nanoGPT."),
        _Command("seal", "checkpoints:seal", "Bind a model's files to what it read, as a checkpoint."),
    ),
    "Publish": (
        _Command("keygen", "proofs:keygen", "Make a key for signing."),
        _Command("sign", "checks:sign", "Attach signed provenance to an artifact."),
        _Command("copy", "upkeep:copy", "Copy an artifact into another store."),
    ),
    "Take a page down": (
        _Command("search", "proofs:search", "Find the documents that hold a text, or came from a URL."),
        _Command("prove", "proofs:prove", "Print a proof that a document was kept or dropped."),
        _Command("check-proof", "proofs:check_proof", "Check a proof offline, against a digest."),
    ),
    "Audit": (
        _Command("verify", "checks:verify", "Check an artifact or a fetched folder against its digest."),
        _Command("audit", "checks:audit", "Run the steps again from the raw bytes, and compare."),
        _Command("trace", "checkpoints:trace", "Say where a model read a document, or what a sequence held."),
    ),
    "Run on a schedule": (
        _Command("refresh", "schedules:refresh", "Build a new dump, if there is one."),
        _Command("serve", "schedules:serve", "Refresh a recipe on a schedule."),
    ),
    "Keep a store": (
        _Command("ls", "catalog:ls", "List the names in a store."),
        _Command("show", "catalog:show", "Print an artifact's lineage, or a recipe that rebuilds it."),
        _Command("log", "catalog:log", "Print a name's history."),
        _Command("ref", "upkeep:ref", "Promote, roll back or drop a name."),
        _Command("gc", "upkeep:gc", "Free what no ref needs."),
    ),
    "Set up": (
        _Command("schema", "recipes:schema", "Print a recipe's JSON Schema, for an editor."),
        _Command("completion", "completion:completion", "Print a script that completes commands in a shell."),
    ),
}
COMMANDS = tuple(command for commands in GROUPS.values() for command in commands)

_INTRODUCTION = """\
Usage: veritok COMMAND [--store URL] [--json] [--debug]

Turn Wikipedia dumps, web crawls and your own files into a tokenizer and token
shards that a stranger can check.

Try: veritok build demo && veritok verify demo"""

_NOTES = """\
`veritok COMMAND --help` gives a command's options and an example, and
`veritok --version` the release. --debug shows tracebacks.
A REF is a name, a digest or a unique digest prefix.
Exit codes: 0 done, 1 a check failed, 2 bad usage or input, 3 unreachable,
4 not verified."""


def overview() -> str:
    """The text of `veritok --help`."""
    groups = (
        "\n".join([f"{title}:", *(f"  {command.name:<13}{command.summary}" for command in commands)])
        for title, commands in GROUPS.items()
    )
    return "\n\n".join([_INTRODUCTION, *groups, _NOTES])
