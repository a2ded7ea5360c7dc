"""What Python's own introspection leaves out: the docstrings of fields, and the attributes that instances get."""

import ast
import inspect
import re
from itertools import pairwise


def introduction(documented):
    """Its docstring, up to the first `:param`."""
    return inspect.getdoc(documented).partition("\n:param")[0].strip()


def parameter_notes(cls):
    return dict(re.findall(r"^:param (\w+): (.*(?:\n +.*)*)", inspect.getdoc(cls), re.MULTILINE))


def field_notes(cls):
    """The string that follows each of the class's own fields."""
    return {
        field.target.id: after.value.value
        for field, after in pairwise(_definition(cls).body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def public_attributes(cls):
    """Those that its own methods set on `self`."""
    nodes = [node for node in ast.walk(_definition(cls)) if isinstance(node, ast.Attribute)]
    stored = {node.attr for node in nodes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"}
    return sorted(name for name in stored if not name.startswith("_"))


def _definition(cls):
    return ast.parse(inspect.getsource(cls)).body[0]
