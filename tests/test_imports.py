"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from paths import ROOT

# A part may import those before it. The other modules that lie directly in dbn/ come first.
ORDER = [
    "dbn.config",
    "dbn.io.atomic",
    "dbn.backends",
    "dbn.layers",
    "dbn.data",
    "dbn.io",
    "dbn.ranges",
    "dbn.estimator",
    "dbn.row_weights",
    "dbn.rbm",
    "dbn.convolution",
    "dbn.finetuning",
    "dbn.stack",
    "dbn.tabular",
    "dbn.csm",
    "dbn.io.loading",
    "dbn.study",
    "dbn_cli",
]


def import_graph():
    files = {
        ".".join([name, *path.relative_to(ROOT / folder).with_suffix("").parts]): path
        for folder, name in [("dbn", "dbn"), ("cli", "dbn_cli")]
        for path in (ROOT / folder).rglob("*.py")
    }
    modules = {name.removesuffix(".__init__") for name in files} - {"dbn"}  # which is lazy
    graph = {}
    for name, path in files.items():
        found = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                source = resolve_name(
                    "." * node.level + (node.module or ""), name.rpartition(".")[0]
                )
                parts = {f"{source}.{alias.name}" for alias in node.names}
                found |= parts & modules or {source}
        graph[name.removesuffix(".__init__")] = found & modules
    return {name: found for name, found in graph.items() if name in modules}


def rank(module):
    parts = [part for part in ORDER if f"{module}.".startswith(f"{part}.")]
    return ORDER.index(max(parts, key=len)) if parts else -1


def test_there_is_no_circle():
    graph = import_graph()
    assert "dbn.backends.cpu.cd" in graph["dbn.backends.cpu"]
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_parts_import_only_those_below_them():
    upward = [(a, b) for a, found in import_graph().items() for b in found if rank(b) > rank(a)]
    assert not upward


def test_every_package_is_installed():
    listed = (ROOT / "setup.cfg").read_text().split()
    for folder, name in [("dbn", "dbn"), ("cli", "dbn_cli")]:
        for path in (ROOT / folder).rglob("__init__.py"):
            assert ".".join([name, *path.parent.relative_to(ROOT / folder).parts]) in listed
