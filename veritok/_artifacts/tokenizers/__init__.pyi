from .importing import diff_tokenizers as diff_tokenizers
from .importing import open_tokenizer as open_tokenizer
from .training import compare_tokenizers as compare_tokenizers
from .training import train_tokenizers as train_tokenizers
