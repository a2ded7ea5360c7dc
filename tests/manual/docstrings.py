"""What Python's own introspection leaves out: the docstrings of fields, and the attributes that instances get."""

import ast
import inspect
import re
from itertools import pairwise


def descriptions(cls):
    """By name: from the `:param` fields of the class's docstring, and from the string that follows a field."""
    found = dict(re.findall(r"^:param (\w+): (.*(?:\n +.*)*)", inspect.getdoc(cls), re.MULTILINE))
    for field, after in pairwise(_definition(cls).body):
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
            found[field.target.id] = after.value.value
    return found


def introduction(documented):
    """Its docstring, up to the first `:param`."""
    return inspect.getdoc(documented).partition("\n:param")[0].strip()


def public_attributes(cls):
    """Those that the methods of the class, or of its bases in the same package, set on `self`."""
    package = cls.__module__.partition(".")[0]
    own = [each for each in cls.__mro__ if each.__module__.partition(".")[0] == package]
    nodes = [node for each in own for node in ast.walk(_definition(each)) if isinstance(node, ast.Attribute)]
    stored = {node.attr for node in nodes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"}
    return sorted(name for name in stored if not name.startswith("_"))


def _definition(cls):
    return ast.parse(inspect.getsource(cls)).body[0]
