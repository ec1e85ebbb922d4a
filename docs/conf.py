"""Sphinx's settings, for `make docs`."""

from typing import Any

project = html_title = "dbn"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "literal"
myst_heading_anchors = 3
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False


def _is_foreign(app: Any, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """scikit-learn and torch document their own methods."""
    return skip or not (callable(member) and getattr(member, "__module__", "").startswith("dbn."))


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _is_foreign)
