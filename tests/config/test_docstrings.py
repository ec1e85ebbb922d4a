"""Every public name has a docstring with its arguments, their real defaults and a true example."""

import doctest
import inspect
import re

import pytest

import dbn
import dbn.csm
from dbn.layers import Layer

# docs/reference/extending.md describes these.
FOR_EXTENDING = {*vars(Layer), "backward", "dense", "dense_layers", "machine", "trained"}
FOR_EXTENDING |= {"log_partition"}


def public_objects():
    found = {}
    for module in (dbn, dbn.csm):
        for name in module.__all__:
            found[f"{module.__name__}.{name}"] = value = getattr(module, name)
            for base in inspect.getmro(value) if inspect.isclass(value) else ():
                for key, member in vars(base).items():
                    member = inspect.unwrap(member) if inspect.isfunction(member) else None
                    is_own = member and member.__module__.startswith("dbn.")
                    if is_own and key[0] != "_" and key not in FOR_EXTENDING:
                        found[member.__qualname__] = member
    return found


PUBLIC = public_objects()


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring(name, tmp_path, monkeypatch):
    text = inspect.getdoc(PUBLIC[name])
    for key, parameter in inspect.signature(PUBLIC[name]).parameters.items():
        if key != "self":
            entry = re.search(rf"^\**{key}( : .*)?$", text, re.MULTILINE)
            assert entry, key
            if parameter.default is not inspect.Parameter.empty and "ignored" not in entry[0]:
                assert entry[0].endswith(f"default={parameter.default!r}".replace("'", '"'))
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted
