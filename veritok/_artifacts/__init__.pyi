from .fetching import Fetched as Fetched
from .fetching import FolderCheck as FolderCheck
from .fetching import check_folder as check_folder
from .fetching import fetch as fetch
from .opening import held_parts as held_parts
from .opening import is_fetched as is_fetched
from .opening import locate as locate
from .opening import open_folder as open_folder
