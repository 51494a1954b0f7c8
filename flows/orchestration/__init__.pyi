from . import deployed as deployed
from . import server as server
from . import serving as serving
