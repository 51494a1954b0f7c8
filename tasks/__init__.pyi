from .curate.stage import curate_corpus as curate_corpus
from .curate.stage import read_side_files as read_side_files
from .extract.prefix import read_prefixes as read_prefixes
from .extract.stage import Extraction as Extraction
from .extract.stage import finish_extraction as finish_extraction
from .sample import Sample as Sample
from .sample import sifted as sifted
from .tokenize import tokenize_corpus as tokenize_corpus
