"""Lists of nodes, as batch systems print them."""

from nodelist.expanding import expand

__all__ = ["expand"]
