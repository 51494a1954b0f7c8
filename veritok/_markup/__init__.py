"""A page as a list of blocks, and those as plain text or Markdown. Wikitext, HTML dumps and web pages all end here.

The text is UTF-8 with the markers of `characters` in it. Released editions write through this code, so its output for
their blocks never changes.
"""
