from .cleaner import Cleaner as Cleaner
from .editions import has_rules as has_rules
from .editions import rules_digest as rules_digest
