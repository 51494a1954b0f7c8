"""A run's result as a Markdown artifact. All names in it are checked ones, which hold no backtick or bar."""

import re

from prefect.artifacts import create_markdown_artifact

from veritok.flows.result import BuildResult


def publish_summary(result: BuildResult) -> None:
    """Runs that move one ref share a key, so that Prefect shows their results as one history."""
    key = "veritok-" + re.sub(r"[^a-z0-9]+", "-", result.name.lower())
    create_markdown_artifact(_markdown(result), key=key, description=f"The chain and the counts of `{result.name}`")


def _markdown(result: BuildResult) -> str:
    roots = result.roots
    chain = {
        "raw root": roots["raw"],
        "text root": roots["text"],
        "ledger root": roots["ledger"],
        "tokenizer": result.tokenizer,
        "tokens root": roots["tokens"],
        "chain root": roots["chain"],
        "corpus": result.corpus,
        "dataset": result.dataset,
    }
    counts = {
        "documents": result.documents,
        **{f"documents from `{name}`": count for name, count in result.sources.items()},
        **{f"documents in {split}": count for split, count in result.splits.items()},
        **{f"dropped: {reason}": count for reason, count in result.dropped.items()},
        "bytes of text": result.text_bytes,
        "tokens": result.tokens,
        "vocabulary size": result.vocab_size,
        **{f"steps {outcome}": count for outcome, count in result.steps.items()},
    }
    return "\n".join(
        [
            f"# `{result.name}`{' (partial)' if result.partial else ''}",
            "\n| Chain | Hash |\n|---|---|",
            *(f"| {name} | `{value}` |" for name, value in chain.items() if value),
            "\n| Count | Number |\n|---|--:|",
            *(f"| {name} | {value:,} |" for name, value in counts.items() if value is not None),
        ]
    )
