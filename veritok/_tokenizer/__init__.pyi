from .bundle import TokenizerBundle as TokenizerBundle
from .encoding import DocumentEncoder as DocumentEncoder
from .engines.base import Vocabulary as Vocabulary
from .trainers import check_settings as check_settings
from .trainers import train as train
from .trainers import training_libraries as training_libraries
from .trainers import warn_if_smaller as warn_if_smaller
