"""A verifier that follows docs/format.md. It needs the standard library and pyarrow, and no part of veritok.

    python check_dataset.py STORE_FOLDER DATASET_DIGEST     rehash every object and recompute the five roots
    python check_dataset.py PROOF_FILE DATASET_DIGEST       check a proof

It favours brevity, and so makes only some of the format's checks. It shows that every object is there, and that the
rows which pyarrow reads give the roots. It doesn't check the Parquet layout, the counts, the units or the vocabulary.
Each object is read whole, and all leaves are kept in memory.
"""

import hashlib
import json
import re
import struct
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

CHUNK = 2**20
TEXT_COLUMNS = ("id", "source", "title", "url", "revision", "timestamp", "text")
LEDGER_COLUMNS = ("id", "source", "title", "reason", "detail")
LABELS = {"", "type", "function", "name", "arguments", "id", "description", "parameters", "properties", "required"}
LABELS |= {"object", "string"}


def require(holds, complaint):
    if not holds:
        raise SystemExit(f"FAILED: {complaint}")


def sha256(data):
    return hashlib.sha256(data).digest()


def frame(value):
    if value is None:
        return b"\xff" * 8
    data = value if isinstance(value, bytes) else str(value).encode()
    return struct.pack("<Q", len(data)) + data


def leaf(*values):
    return sha256(b"\0" + b"".join(map(frame, values)))


def raw_leaf(file, chunk, chunk_hash):
    return leaf("veritok.raw.v1", file, chunk, chunk_hash)


def unescaped(text, levels=4):
    def plain(match):
        try:
            return f'"{unescaped(json.loads(match[0]), levels - 1)}"'
        except ValueError:
            return match[0]

    if levels and re.match(r'[ \t\r\n]*"?[{[]', text):
        text = re.sub(r'(?s)"([^"\\]|\\.)*"?', plain, text)
    return text.encode(errors="backslashreplace").decode()


def words(value):
    if isinstance(value, dict):
        return words([list(pair) for pair in value.items()])
    if isinstance(value, list):
        return [word for item in value for word in words(item)]
    if isinstance(value, str):
        return [] if value in LABELS else [unescaped(value)]
    return [] if value is None else [json.dumps(value)]


def text_of(conversation):
    contents, others = [], []
    for message in conversation["messages"]:
        for key, value in message.items():
            if key == "content" and isinstance(value, str):
                contents.append(unescaped(value) if message.get("role") == "tool" else value)
            elif key != "role":
                others.append(value)
    lines = [" ".join(words(value)) for value in others + conversation.get("tools", [])]
    return "\n\n".join(filter(None, contents + lines))


def hidden(id_):
    source, _, own = id_.partition(":")
    if re.fullmatch("#?[0-9]+|~[0-9a-f]{20}|~[0-9a-f]{32}", own):
        return id_
    return f"{source}:~{sha256(f'veritok.id.v1:{id_}'.encode()).hex()[:32]}"


def text_leaf(split, row):
    if row.get("conversation") is not None:
        require(text_of(parse(row["conversation"].encode())) == row["text"], f"{row['id']!r} has a false text")
    rest = [row.get("metadata"), row.get("conversation")]
    while rest and rest[-1] is None:
        rest.pop()
    return leaf("veritok.text.v1", split, *(row[name] for name in TEXT_COLUMNS), *rest)


def token_leaf(text_leaf_hash, ids, mask=None):
    masks = [] if mask is None else [bytes(mask)]
    return leaf("veritok.tokens.v1", text_leaf_hash, struct.pack(f"<{len(ids)}I", *ids), *masks)


def ledger_leaf(row):
    url = [] if row.get("url") is None else [row["url"]]
    return leaf("veritok.ledger.v1", *(row[name] for name in LEDGER_COLUMNS), *url)


def left_size(size):
    """The largest power of two below `size`."""
    return 1 << ((size - 1).bit_length() - 1)


def root(leaves):
    if len(leaves) < 2:
        return leaves[0] if leaves else sha256(b"")
    left = left_size(len(leaves))
    return sha256(b"\1" + root(leaves[:left]) + root(leaves[left:]))


def root_from_path(node, index, size, path):
    require(0 <= index < size and bool(path) == (size > 1), "a path doesn't fit its tree")
    if size == 1:
        return node
    left, sibling = left_size(size), bytes.fromhex(path[-1])
    require(len(sibling) == 32, "a path holds something that is no hash")
    if index < left:
        return sha256(b"\1" + root_from_path(node, index, left, path[:-1]) + sibling)
    return sha256(b"\1" + sibling + root_from_path(node, index - left, size - left, path[:-1]))


def chain_root(dataset):
    trees = (dataset[name] for name in ("raw", "text", "tokens", "ledger"))
    body = b"".join(bytes.fromhex(tree["root"]) + struct.pack("<Q", tree["size"]) for tree in trees)
    return sha256(b"veritok.chain.v1" + body + bytes.fromhex(dataset["tokenizer"].removeprefix("sha256:"))).hex()


def parse(data):
    def unique(pairs):
        require(len(dict(pairs)) == len(pairs), "a JSON object repeats a key")
        return dict(pairs)

    return json.loads(data.decode(), object_pairs_hook=unique)


def canonical(value):
    """RFC 8785, for a dataset's manifest: its only fraction lies between 0 and 1."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be"))
        return "{" + ",".join(f"{canonical(key)}:{canonical(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else str(Decimal(repr(value))).lower()
    return json.dumps(value, ensure_ascii=False)


class Store:
    def __init__(self, folder):
        self.folder = folder

    def get(self, digest):
        name = bytes.fromhex(digest.removeprefix("sha256:")).hex()
        path = self.folder / "objects/sha256" / name[:2] / name
        require(path.is_file(), f"{digest} is missing")
        require(sha256(data := path.read_bytes()).hex() == name, f"{digest} is damaged")
        return data

    def record(self, digest, kind):
        record = parse(self.get(digest))
        require(record["kind"] == kind and record["format"] <= 3, f"{digest} is not of kind {kind} in a known format")
        return record

    def items(self, listed):
        """A list, from its pages if it has them."""
        if isinstance(listed, list):
            return listed
        return [item for page in listed["pages"] for item in self.record(page["digest"], "page")["items"]]

    def rows(self, list_digest):
        """Each row of each shard in a list, with its split."""
        for shard in self.items(self.record(list_digest, "shards")["shards"]):
            for name in shard.keys() & {"index", "leaves"}:
                self.get(shard[name])
            for row in pq.ParquetFile(pa.BufferReader(self.get(shard["data"]))).read(use_threads=False).to_pylist():
                yield shard.get("split"), row

    def chunk_hashes(self, file):
        start = file.get("offset", 0)
        data = self.get(file["pack"])[start : start + file["size"]] if "pack" in file else self.get(file["digest"])
        require(f"sha256:{sha256(data).hex()}" == file["digest"], f"{file['digest']} is not in its pack")
        hashes = [sha256(data[start : start + CHUNK]) for start in range(0, len(data), CHUNK)]
        require(f"sha256:{sha256(b''.join(hashes)).hex()}" == file["chunks"], f"{file['digest']} has other chunks")
        if "pack" not in file:
            self.get(file["chunks"])
        return hashes


def check_store(store, digest):
    dataset = store.record(digest, "dataset")
    corpus = store.record(dataset["corpus"], "corpus")
    store.get(store.record(dataset["tokenizer"], "tokenizer")["model"])
    store.items(store.record(corpus["units"], "units")["units"])
    store.record(corpus["templates"], "templates")
    for source in corpus["recipe"]["source"]:
        store.items(source.get("files", []))
    if "excluded" in corpus:
        store.get(corpus["excluded"])
    parents = [source["parent"] for source in corpus["sources"] if "parent" in source]
    of_parents = [file for one in parents for file in (one["manifest"], one["shards"], *one.get("pages", []))]
    for file in corpus["evaluation"] + corpus.get("inputs", []) + of_parents:
        store.chunk_hashes(file)

    files = [store.chunk_hashes(file) for source in corpus["sources"] for file in store.items(source["files"])]
    leaves = {
        "raw": [raw_leaf(file, *chunk) for file, hashes in enumerate(files) for chunk in enumerate(hashes)],
        "ledger": [ledger_leaf(row) for _, row in store.rows(corpus["ledger_shards"])],
        "text": [],
        "tokens": [],
    }
    for (split, row), (token_split, tokens) in zip(
        store.rows(corpus["shards"]), store.rows(dataset["shards"]), strict=True
    ):
        require((split, row["id"]) == (token_split, tokens["id"]), f"the tokens of {row['id']} are out of place")
        leaves["text"].append(text_leaf(split, row))
        leaves["tokens"].append(token_leaf(leaves["text"][-1], tokens["input_ids"], tokens.get("assistant_masks")))
    for name, hashes in leaves.items():
        tree = {"root": root(hashes).hex(), "size": len(hashes)}
        require(tree == dataset[name] == corpus.get(name, tree), f"the rows don't give the {name} root")
    require(chain_root(dataset) == dataset["chain"], "the roots don't give the chain root")
    return f"chain root {dataset['chain']}"


def check_proof(proof, digest):
    dataset = proof["manifest"]
    require(f"sha256:{sha256(canonical(dataset).encode()).hex()}" == digest, "the proof is of another dataset")
    if proof["kind"] == "drop-proof":
        leaves = {"ledger": ledger_leaf(proof["dropped"])}
        id_ = proof.get("id", proof["dropped"]["id"])
        if "id" in proof:
            own, tag = re.fullmatch("(?s)(.*?)(~[0-9a-f]{16})?", id_).groups("")
            require(proof["dropped"]["id"] in (hidden(id_), hidden(own) + tag), f"the row is not that of {id_!r}")
        verdict = f"{id_!r} was dropped: {proof['dropped']['reason']!r}"
    else:
        text = text_leaf(proof["split"], proof["document"])
        leaves = {"text": text, "tokens": token_leaf(text, proof["input_ids"], proof.get("assistant_masks"))}
        verdict = f"{proof['document']['id']!r} is in the dataset"
    for name, node in leaves.items():
        found = root_from_path(node, proof["index"], dataset[name]["size"], proof[f"{name}_path"])
        require(found.hex() == dataset[name]["root"], f"the path doesn't lead to the {name} root")
    return verdict


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    place, trusted = Path(sys.argv[1]), sys.argv[2]
    if not re.fullmatch("sha256:[0-9a-f]{64}", trusted):
        raise SystemExit("give the dataset's full digest: sha256: and 64 hex digits")
    print(
        "OK:", check_store(Store(place), trusted) if place.is_dir() else check_proof(parse(place.read_bytes()), trusted)
    )
