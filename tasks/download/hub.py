"""Datasets and models on the Hugging Face hub. Its client is slow to import, and few builds need it."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from veritok._util.hub import patiently
from veritok.errors import ForbiddenError, InputError, UnreachableError

_ON_THE_HUB = re.compile(
    r"hf://(?:(?P<kind>datasets/)|models/|(?!(?:datasets|spaces|buckets)/))(?P<repo>[^/@*?\[]+/[^/@*?\[]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+))?(?P<inner>/.*)?"
)
_COMMIT = re.compile("[0-9a-f]{40}")


def at_commit(url: str, warn: Callable[[str], None]) -> tuple[str, bool]:
    """A URL on the hub with the commit that its revision stands for now, and whether it is open to anyone.

    Any other URL comes back as it is.
    """
    if not (match := _ON_THE_HUB.fullmatch(url)):
        return url, False
    repo, revision = match["repo"], unquote(match["revision"] or "main")
    commit, is_public = _commit_of("dataset" if match["kind"] else "model", repo, revision)
    pinned = f"hf://{match['kind'] or ''}{repo}@{commit}{(match['inner'] or '').rstrip('/')}"
    if not _COMMIT.fullmatch(revision):
        warn(f"{revision} of {repo} can move: to build from these very files again, write {pinned}")
    return pinned, is_public


def _commit_of(kind: str, repo: str, revision: str) -> tuple[str, bool]:
    from huggingface_hub import HfApi, errors

    try:
        api = HfApi()
        ask = api.model_info if kind == "model" else api.dataset_info
        info = patiently(lambda: ask(repo, revision=revision, expand=["sha", "private", "gated"]))
        patiently(lambda: api.auth_check(repo, repo_type=kind))  # anyone may list a gated one
    except errors.GatedRepoError:
        raise ForbiddenError(f"{repo} is gated: accept its terms on the hub, and set HF_TOKEN") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{repo} has no revision {revision!r} on the hub") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        other = f", and if it is a dataset, write hf://datasets/{repo}" if kind == "model" else ""
        raise InputError(f"the hub has no {kind} {repo!r}; if it is private, set HF_TOKEN{other}") from None
    except Exception as error:  # the client lets its transport's own errors through
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UnreachableError(f"can't reach {repo} on the hub: {reason}") from None
    return str(info.sha), info.private is False and info.gated is False


def is_at_commit(url: str) -> bool:
    """Whether it is a URL on the hub whose content can't change."""
    return bool((match := _ON_THE_HUB.fullmatch(url)) and _COMMIT.fullmatch(match["revision"] or ""))


def request_for(url: str) -> tuple[str, dict[str, str]]:
    """The web address of a file that `is_at_commit`, and the header with this machine's token, if it has one."""
    from huggingface_hub import hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    match = _ON_THE_HUB.fullmatch(url)
    assert match
    kind, token = "dataset" if match["kind"] else "model", build_hf_headers().get("authorization")
    address = hf_hub_url(match["repo"], match["inner"].lstrip("/"), repo_type=kind, revision=match["revision"])
    return address, {"Authorization": token} if token else {}
