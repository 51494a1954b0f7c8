import veritok
from tests import support
from veritok.storage import refs


def test_a_name_is_promoted_rolled_back_and_dropped(store, versions):
    assert support.run("ref", "set", "live", "test", "--store", store).code == 0
    back = support.run("ref", "set", "live", "test@1", "--store", store, "--json").json
    assert back == {
        "name": "live",
        "target": versions[0].dataset,
        "previous": versions[2].dataset,
        "moved": True,
    }
    assert not veritok.set_ref("live", versions[0].dataset, store).moved
    assert support.run("ref", "rm", "live", "--store", store).code == 0
    assert [entry.target for entry in refs.history(store, "live")] == [versions[2].dataset, versions[0].dataset, None]


def test_a_name_is_never_set_to_what_gc_has_freed(store, versions):
    veritok.gc(store, keep=1, delete=True)
    outcome = support.run("ref", "set", "test", "test@1", "--store", store)
    assert (outcome.code, "doesn't hold all" in outcome.err) == (1, True)
    assert refs.resolve(store, "test") == versions[2].dataset


def test_bad_names_and_targets_are_refused(store):
    for arguments in ["set", "../up", "test"], ["rm", "absent"]:
        assert support.run("ref", *arguments, "--store", store).code == 2
    for target in "absent", store.put(b"a"), "0" * 64:
        assert support.run("ref", "set", "x", target, "--store", store).code == 2
    assert refs.names(store) == ["test"]
