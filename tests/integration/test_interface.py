"""The public API: its types, docstrings and pickles."""

import doctest
import inspect
import os
import pickle
import pickletools
import re
import shutil
import subprocess
import sys
from annotationlib import Format, get_annotations
from functools import cached_property
from typing import get_overloads

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.paths import REPOSITORY_ROOT


def is_package_private(owner, member):
    """An override inherits the docstring that marks its base."""
    return any(
        ":meta private:" in (getattr(vars(base).get(member), "__doc__", None) or "")
        for base in owner.__mro__
    )


def collect_public_objects():
    """Return each public function, class and method by its qualified public name."""
    objects = {f"vwjson.{name}": getattr(vwjson, name) for name in vwjson.__all__}
    for module in (vwjson.gate, vwjson.dask):
        objects |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    objects |= {"vwjson.Bags": vwjson.Bags, "vwjson.TorchDataset": vwjson.TorchDataset}
    for name, owner in list(objects.items()):
        for member, value in vars(owner).items() if inspect.isclass(owner) else ():
            value = getattr(value, "__func__", value)
            is_user_implemented = owner is vwjson.gate.Model
            if inspect.isfunction(value) and not (
                member.startswith("_") or is_user_implemented or value.__name__.startswith("_")
            ):
                objects[f"{name}.{member}"] = value
            if is_package_private(owner, member):
                objects.pop(f"{name}.{member}", None)
    return objects


@pytest.fixture(scope="module")
def public_objects():
    pytest.importorskip("torch")
    return collect_public_objects()


def run_docstrings():
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for name, value in {**collect_public_objects(), "vwjson": vwjson, "gate": vwjson.gate}.items():
        text = inspect.cleandoc(value.__doc__)
        runner.run(doctest.DocTestParser().get_doctest(text, {"vwjson": vwjson}, name, None, 0))
    sys.exit(runner.failures)


def test_public_docstrings_have_examples(public_objects):
    assert [
        name for name, value in public_objects.items() if ">>>" not in (value.__doc__ or "")
    ] == []


def test_docstring_examples_pass(public_objects, tmp_path):
    shutil.copytree(REPOSITORY_ROOT / "examples", tmp_path / "examples")
    # Use a subprocess, because one example registers a label type.
    result = subprocess.run(
        [sys.executable, "-c", f"import {__name__} as module; module.run_docstrings()"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(REPOSITORY_ROOT)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_return_types_are_annotated_and_public(public_objects):
    functions = {name: value for name, value in public_objects.items() if inspect.isfunction(value)}
    for name, owner in public_objects.items():
        for member, value in vars(owner).items() if inspect.isclass(owner) else ():
            is_public = not (member.startswith("_") or is_package_private(owner, member))
            if isinstance(value, (property, cached_property)) and is_public:
                functions[f"{name}.{member}"] = getattr(value, "fget", None) or value.func
    source = "".join(path.read_text("utf-8") for path in (REPOSITORY_ROOT / "vwjson").rglob("*.py"))
    private_classes = set(re.findall(r"^class (\w+)", source, re.M)) - {
        n.split(".")[-1] for n in public_objects
    }
    for name, function in functions.items():
        for variant in get_overloads(function) or [function]:
            return_type = get_annotations(variant, format=Format.STRING)["return"].strip("'")
            assert return_type != "Any" and not private_classes & set(
                re.findall(r"[\w.]+", return_type)
            ), name


def test_mypy_checks_options_and_results(tmp_path):
    program = """
        import vwjson
        vwjson.read("x", bitz=20)  # call-arg
        vwjson.read("x", format="dsjsn")  # arg-type
        vwjson.iter_batches("x", on_error="ignore")  # arg-type
        vwjson.convert("x", "y", to="csv")  # arg-type
        vwjson.migrate("x", "y", bits=20)  # call-arg
        vwjson.parse("{}").to_scipy("action")  # arg-type
        vwjson.migrate("x", "y").files[0].evnts  # attr-defined
        vwjson.gate.Meta.load("x").nope  # attr-defined
        vwjson.nope  # attr-defined
        vwjson.read("x", format=vwjson.gate.Meta.load("x"), bits=20, shard=(0, 2))
        count: int = vwjson.convert("x", "y.npz", format="dsjson", threads=1).events
    """
    program = inspect.cleandoc(program)
    path = tmp_path / "program.py"
    path.write_text(program)
    result = subprocess.run(
        [sys.executable, "-m", "mypy", path], cwd=REPOSITORY_ROOT, capture_output=True
    )
    reported_errors = re.findall(r"program\.py:(\d+): error: .*\[(.*)\]", result.stdout.decode())
    numbered_lines = enumerate(program.splitlines(), 1)
    assert reported_errors == [
        (str(line_number), line.partition("# ")[2])
        for line_number, line in numbered_lines
        if "#" in line
    ]


def test_gate_module_is_available_without_explicit_import():
    subprocess.run([sys.executable, "-c", "import vwjson; vwjson.gate.Meta"], check=True)


def test_pickles_reference_only_public_names(public_objects, tmp_path):
    batch = vwjson.parse(to_json_lines(make_cb_event(), "{bad"), format="dsjson", on_error="skip")
    log = REPOSITORY_ROOT / "examples/data/decisions.dsjson"
    tagger = REPOSITORY_ROOT / "examples/data/tagger"
    values = [
        *(batch, batch[0], batch[0].examples, batch.tags, batch.meta, batch.hashing),
        *(batch.decisions(["EventId", "a"]), batch.to_torch(), vwjson.label_types()),
        *(vwjson.explain({"a": 1}), vwjson.explain(log, format="dsjson", index=7561)),
        vwjson.migrate(log, tmp_path / "new.json"),
        vwjson.convert(log, tmp_path / "new.npz", format="dsjson"),
        vwjson.gate.read_indexed(tagger / "crvd.data.json"),
        vwjson.gate.train(tagger / "crvd.meta.json", tmp_path / "model"),
    ]
    data = pickle.dumps(values, 2)  # Protocol 2 writes each name with its module.
    names = {
        arg.replace(" ", ".") for op, arg, _ in pickletools.genops(data) if op.name == "GLOBAL"
    }
    assert "vwjson.Batch" in names
    assert {name for name in names if name.startswith("vwjson")} - public_objects.keys() == set()
    assert pickle.loads(data)[3:6] == values[3:6]


def test_public_signatures_can_be_inspected(public_objects):
    functions = [value for value in public_objects.values() if inspect.isfunction(value)]
    assert len(functions) > 20
    for function in [*functions, vwjson.Ragged]:
        assert isinstance(inspect.signature(function), inspect.Signature)
