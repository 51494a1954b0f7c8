from .draft import draft_recipe as draft_recipe
