import pytest
from hypothesis import given
from hypothesis import strategies as st

from veritok._util.compact import PAGE_ITEMS, CompactList


@given(st.sampled_from([0, 1, PAGE_ITEMS - 1, PAGE_ITEMS, 2 * PAGE_ITEMS + 3]), st.data())
def test_it_reads_as_a_list_does(size, data):
    items = [{"number": number} for number in range(size)]
    compact, part = CompactList(items), data.draw(st.slices(size))
    assert (len(compact), list(compact), compact[part]) == (size, items, items[part])
    assert [compact[-number] for number in range(1, size + 1)] == items[::-1]
    with pytest.raises(IndexError):
        compact[size]
