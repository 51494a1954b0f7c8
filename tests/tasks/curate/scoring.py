"""A filter with data files and a pinned library, which adds a field. Run as a module, this is veritok with it."""

import json
import os
import sys
from typing import ClassVar

from veritok._cli import main
from veritok._curation.filters import FILTERS, Filter, FilterEntry, InputFile, InputFiles, Keep


def read_weights(*files):
    print(f"process {os.getpid()} loads the weights", file=sys.stderr)
    return {word: weight for file in files for word, weight in json.loads(b"".join(file.stream())).items()}


class Scoring(Filter):
    batch_size: ClassVar[int] = int(os.environ.get("BATCH_SIZE", "4"))

    model: InputFile | None = None
    patches: InputFiles = ()

    def adds(self):
        return ("quality",)

    def start(self, load):
        weights = load(read_weights, *self.files)

        def judge(documents):
            assert len(documents) <= self.batch_size
            return [Keep(each.text, {"quality": weights[each.text.split()[0]]}) for each in documents]

        return judge


if __name__ == "__main__":
    FILTERS["scoring"] = FilterEntry("tests.tasks.curate.scoring:Scoring", libraries=("rfc8785",))
    main()
