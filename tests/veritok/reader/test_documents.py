import pickle
import shutil

import pytest

import veritok
from tests.support import flip_a_bit
from veritok.errors import InputError, IntegrityError


@pytest.fixture(params=["store", "folder"])
def dataset(request, stories, fetched_stories):
    return veritok.open_dataset(*(("stories", stories.store) if request.param == "store" else (fetched_stories,)))


def plain(document):
    return document.id, document.split, document.input_ids.tolist()


def test_documents_decode_to_their_text(stories, dataset):
    texts = {f"{source}:{row['id']}": row["text"] for source, rows in stories.records.items() for row in rows}
    assert {document.id: dataset.tokenizer.decode(document.input_ids[:-1]) for document in dataset} == texts


def test_iteration_index_and_id_agree(dataset):
    documents = list(map(plain, dataset))
    assert [plain(dataset[index]) for index in range(len(dataset))] == documents
    assert [plain(dataset[name]) for name, _, _ in documents] == documents
    assert plain(pickle.loads(pickle.dumps(dataset))[-1]) == documents[-1]


def test_an_index_reaches_every_row_group(counting):
    assert [plain(counting[index]) for index in range(len(counting))] == list(map(plain, counting))


def test_ids_with_the_same_short_hash_are_told_apart(dataset, monkeypatch):
    monkeypatch.setattr("veritok._reader.dataset.crc32", len)
    assert dataset["owls:s42"].id == "owls:s42"
    assert "owls:s99" not in dataset


def test_what_is_not_there_is_an_error(dataset):
    with pytest.raises(KeyError, match="an id looks like 'foxes:s"):
        dataset["s1"]
    with pytest.raises(IndexError, match="180 documents"):
        dataset[180]


def test_a_corpus_has_no_tokens_to_read(stories):
    with pytest.raises(InputError, match="is a corpus"):
        veritok.open_dataset(stories.corpus, stories.store)


def test_a_damaged_file_of_a_folder_is_named(fetched_stories, tmp_path):
    folder = shutil.copytree(fetched_stories, tmp_path / "copy")
    flip_a_bit(folder / "train/part-00002.parquet")
    with pytest.raises(IntegrityError, match=r"train/part-00002\.parquet"):
        list(veritok.open_dataset(folder))
