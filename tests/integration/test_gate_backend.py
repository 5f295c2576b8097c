"""The serving loop, the trainer, and the installed scripts, run as GATE runs them."""

import io
import json
import os
import select
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from tests.support.cli import run_cli
from tests.support.gate_exports import (
    make_attribute,
    make_numeric_task,
    make_sentiment_task,
    make_tagging_task,
    write_export,
)
from tests.support.markers import requires_shared_data
from tests.support.paths import REPOSITORY_ROOT, SHARED_DIRECTORY
from vwjson import gate
from vwjson.gate.linear import HASHING, LinearModel
from vwjson.gate.training import fit_model
from vwjson.scan.options import ReadSettings

pytest.importorskip("sklearn")

WRAPPER_NAME = "FileJsonPyTorch"


class GateBackend:
    """Runs the scripts of a data directory with GATE's arguments, environment and directory."""

    def __init__(self, directory):
        self.directory = directory
        self.home = directory / WRAPPER_NAME
        self.meta = directory / "crvd.meta.json"
        self.model = directory / f"{WRAPPER_NAME}.model"
        self.model_file = directory / f"{WRAPPER_NAME}.model.vwjson.npz"
        self.env = {
            **os.environ,
            "PATH": os.defpath,  # GATE is not started from the virtual environment
            "PYTHONPATH": str(REPOSITORY_ROOT),
            "WRAPPER_HOME": str(self.home),
            "GATE_LF_DATA_DIR": str(directory),
            "PYTHON_BIN": "python",
        }
        gate.install(directory)

    def train(self, *params):
        args = [self.home / "train.sh", self.meta, self.model, *params]
        run_options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(args, cwd=self.directory, env=self.env, **run_options)

    @contextmanager
    def start_apply_script(self):
        """Start apply.sh, and yield a function that sends one request and waits for the reply."""

        def send_request(request):
            if not isinstance(request, bytes):
                request = json.dumps(request, ensure_ascii=False).encode() + b"\n"
            backend.stdin.write(request)
            backend.stdin.flush()
            assert select.select([backend.stdout], [], [], 60)[0], "no reply within 60 s"
            return json.loads(backend.stdout.readline(), parse_constant=pytest.fail)

        args = [self.home / "apply.sh", self.model, self.meta, self.home]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(args, cwd=self.directory, env=self.env, **pipes) as backend:
            yield send_request
            backend.stdin.close()
            assert (backend.stdout.read(), backend.wait()) == (b"", 0)

    def measure_accuracy(self, instances):
        is_correct = []
        with self.start_apply_script() as send_request:
            for features, target in instances:
                is_sequence = isinstance(target, list)
                reply = send_request(features)
                assert_java_types(reply, len(target) if is_sequence else None)
                is_correct.extend(np.atleast_1d(np.array(reply["output"]) == np.array(target)))
        return np.mean(is_correct)


def assert_java_types(reply, length):
    """Check the reply's types: Java casts each number to Double, which fails for an integer."""
    assert reply["status"] == "ok", reply
    assert {*map(type, reply["labels"])} == {str}
    fields = [reply[key] for key in ("output", "conf", "dist")]
    if length is not None:
        assert [*map(len, fields)] == [length] * 3
    for output, confidence, distribution in (
        [fields] if length is None else zip(*fields, strict=True)
    ):
        assert (type(output), type(confidence), {*map(type, distribution)}) == (str, float, {float})
        assert len(distribution) == len(reply["labels"]) and abs(sum(distribution) - 1) < 1e-6
        assert confidence == max(distribution) == distribution[reply["labels"].index(output)]


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "my data's $HOME é"


@pytest.mark.parametrize(
    "task", [make_tagging_task(window=range(1)), make_sentiment_task(), make_numeric_task(4)]
)
def test_scripts_learn_generated_tasks(task, directory):
    task.write_export(directory, 200)
    (directory / "json.py").write_text("raise SystemExit('imported from the data directory')")
    backend = GateBackend(directory)
    result = backend.train("-C", "5")
    assert (result.returncode, result.stderr) == (0, "")
    assert 0.9 < float(result.stdout.split()[2]) <= 1
    assert backend.measure_accuracy(task.generate_instance() for _ in range(50)) > 0.9


@requires_shared_data
@pytest.mark.parametrize(
    ("name", "min_accuracy"),
    [("class-ionosphere", 0.80), ("class-ngram-sp1", 0.60), ("seq-pos1", 0.84)],
)
def test_scripts_reach_minimum_accuracy_on_last_fifth_of_sample(name, min_accuracy, directory):
    backend = GateBackend(directory)
    stem = SHARED_DIRECTORY / "data/gate" / name
    lines = stem.with_suffix(".data.json").read_bytes().splitlines(keepends=True)
    split_index = len(lines) * 4 // 5
    (directory / "crvd.data.json").write_bytes(b"".join(lines[:split_index]))
    shutil.copy(stem.with_suffix(".meta.json"), backend.meta)
    assert backend.train().returncode == 0
    accuracy = backend.measure_accuracy(map(json.loads, lines[split_index:]))
    print(f"{name}: {accuracy:.4f}")
    assert accuracy >= min_accuracy


def test_apply_script_accepts_java_encodings_and_survives_bad_requests(directory):
    sentences = [([["café"], ["cafe"]], ["1", "2.0"]), ([["cafe"], ["café"]], ["2.0", "1"])]
    write_export(directory, [make_attribute("word")], sentences * 5, is_sequence=True)
    backend = GateBackend(directory)
    gate.train(backend.meta, backend.model)
    with backend.start_apply_script() as send_request:
        for bad_request in (
            b"[[\n",
            b"\n",
            b"[[1]]\n",
            b'{"a":1}\n',
            b'[["a"]] [["b"]]\n',
            b"\xff\n",
        ):
            reply = send_request(bad_request)
            assert (reply["status"], type(reply["error"])) == ("error", str)
        assert send_request([["a"], [1]])["error"].startswith(
            "request 7: $[1][0]: expected a string"
        )
        assert_java_types(send_request([]), 0)
        for charset in ("utf-8", "cp1252"):
            assert send_request('[["café"],["cafe"]]\r\n'.encode(charset))["output"] == ["1", "2.0"]


@pytest.mark.parametrize("fault", ["data", "parameter", "python"])
def test_failed_training_leaves_no_model_to_apply(directory, fault):
    data_path = make_numeric_task(2).write_export(directory, 20)
    backend = GateBackend(directory)
    gate.train(backend.meta, backend.model)
    assert backend.model_file.exists()
    if fault == "data":
        data_path.write_bytes(data_path.read_bytes()[:-9])
    if fault == "python":
        backend.env["PYTHON_BIN"] = str(directory / "no python")
    result = backend.train(*(["--cuda"] if fault == "parameter" else []))
    assert result.returncode and "Traceback" not in result.stderr
    backup_name = f"{backend.model_file.name}.old"
    assert sorted(os.listdir(directory)) == [
        WRAPPER_NAME,
        backup_name,
        "crvd.data.json",
        "crvd.meta.json",
    ]
    assert "There is no model" in run_cli("gate", "apply", backend.model, backend.meta).stderr


def test_install_keeps_foreign_scripts_without_overwrite(directory):
    home = gate.install(directory)
    assert gate.install(directory) == home
    windows_script = (home / "apply.cmd").read_bytes()
    assert windows_script.count(b"\n") == windows_script.count(
        b"\r\n"
    ) and windows_script.startswith(b"@echo off")
    (home / "train.sh").write_text("theirs")
    assert run_cli("gate", "install", directory).returncode == 2
    assert (home / "train.sh").read_text() == "theirs"
    assert run_cli("gate", "install", directory, "--overwrite").returncode == 0
    assert (
        os.access(home / "train.sh", os.X_OK) and sys.executable in (home / "train.sh").read_text()
    )


def train_model(directory, attributes, instances, is_sequence):
    write_export(directory, attributes, instances, is_sequence=is_sequence)
    return gate.train(directory / "crvd.meta.json", directory / "m").model


def serve_requests(model, meta, requests, *args, **options):
    replies = io.BytesIO()
    gate.serve(model, meta, *args, requests=io.BytesIO(requests), replies=replies, **options)
    return [json.loads(line) for line in replies.getvalue().splitlines()]


def test_model_uses_neighbours_within_sequence(directory):
    sentences = [([[word], ["x"]], ["O", word]) for word in "ab"] + [
        ([["x"], [word]], [word, "O"]) for word in "cd"
    ]
    model = train_model(directory, [make_attribute("word")], sentences * 10, is_sequence=True)
    requests = "".join(json.dumps(rows) + "\n" for rows, _ in sentences).encode()
    replies = serve_requests(model, model.meta, requests, "batch", **HASHING._asdict())
    assert [reply["output"] for reply in replies] == [labels for _, labels in sentences]
    actual = model.predict_proba(gate.read(directory / "crvd.data.json", **HASHING._asdict())[:4])
    np.testing.assert_allclose(actual, np.concatenate([reply["dist"] for reply in replies]))


def test_fit_is_independent_of_thread_count(directory, monkeypatch):
    batch = gate.read(make_tagging_task().write_export(directory, 300), **HASHING._asdict())
    meta = gate.Meta.load(directory / "crvd.meta.json")
    monkeypatch.setattr(ReadSettings, "thread_count", 1)
    expected = fit_model(batch, meta)
    monkeypatch.setattr(ReadSettings, "thread_count", 4)
    for _ in range(5):
        actual = fit_model(batch, meta)
        np.testing.assert_array_equal(actual.weights, expected.weights)
        np.testing.assert_array_equal(actual.bias, expected.bias)


def test_model_ignores_columns_filled_only_in_training(directory):
    columns = [make_attribute("word"), make_attribute("gate.LF.target")]
    model = train_model(
        directory, columns, [([word, word], word) for word in "ab" * 9], is_sequence=False
    )
    requests = b'["a","a"]\n["a","b"]\n["a",""]\n'
    first, *rest = serve_requests(model, model.meta, requests, "batch", **HASHING._asdict())
    assert first["output"] == "a" and rest == [first, first]


def test_load_rejects_mismatched_or_corrupt_model_file(directory):
    model = train_model(
        directory, [make_attribute("word")], [([word], word) for word in "abab"], is_sequence=False
    )
    prefix = str(directory / "m")
    path = directory / "m.vwjson.npz"
    with np.load(path, allow_pickle=False) as saved:
        arrays = dict(saved)
    np.testing.assert_array_equal(LinearModel.load(prefix, model.meta).weights, model.weights)
    make_numeric_task(1).write_export(directory / "other", 5)
    with pytest.raises(ValueError, match="other columns"):
        LinearModel.load(prefix, gate.Meta.load(directory / "other/crvd.meta.json"))
    for changes, message in [
        ({"header": np.frombuffer(b'{"version":2}', np.uint8)}, "has version 2"),
        ({"weights": np.array([{}], object)}, "damaged"),
        ({"weights": arrays["weights"][1:]}, "damaged"),
        ({"bias": arrays["bias"][1:]}, "damaged"),
    ]:
        np.savez(path, **{**arrays, **changes})
        with pytest.raises(ValueError, match=message):
            LinearModel.load(prefix, model.meta)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="damaged"):
        LinearModel.load(prefix, model.meta)


@pytest.mark.parametrize("instances", [[(["a"], "t"), (["b"], "t")], []])
def test_train_with_fewer_than_two_labels_raises(directory, instances):
    write_export(directory, [make_attribute("word")], instances, is_sequence=False)
    with pytest.raises(ValueError, match=r"two labels or more|empty exports"):
        gate.train(directory / "crvd.meta.json", directory / "m")


@pytest.fixture
def letter_meta(directory):
    write_export(
        directory,
        [make_attribute("word")],
        [([word], word) for word in "ccbbba"],
        is_sequence=False,
    )
    return gate.Meta.load(directory / "crvd.meta.json")


class StubModel:
    classes_ = ("a", "b")

    def __init__(self, *results):
        self.results = list(results)
        self.received_inputs = []

    def predict_proba(self, inputs):
        self.received_inputs.append(inputs)
        return self.results.pop(0)


def test_serve_accepts_scikit_learn_classifier(directory, letter_meta):
    from sklearn.tree import DecisionTreeClassifier

    batch = gate.read(directory / "crvd.data.json", bits=10)
    model = DecisionTreeClassifier().fit(batch.to_scipy(), letter_meta.label_names(batch))
    replies = serve_requests(model, letter_meta, b'["a"]\n["c"]', bits=10)
    assert [reply["dist"] for reply in replies] == [[0, 0, 1], [0, 1, 0]]
    assert_java_types(replies[0], None)
    with pytest.raises(ValueError, match="fit it on names"):
        serve_requests(model.fit(batch.to_scipy(), batch.labels["label"]), letter_meta, b"")


def test_serve_reports_invalid_predictions_and_ends_at_stop(letter_meta):
    model = StubModel([[np.nan, 1]], [[-0.1, -2.3]], [[1]], [[1, 0]])
    replies = serve_requests(model, letter_meta, b'["c"]\n' * 5 + b'STOP\r\n["c"]\n', "indexed")
    assert [reply["status"] for reply in replies] == ["error", "error", "error", "ok", "error"]
    assert "IndexError" in replies[4]["error"]
    assert_java_types(replies[3], None)
    assert model.received_inputs[0].tensor().tolist() == [[3]]


def test_serve_fails_only_the_oversized_request(letter_meta):
    requests = b'["' + b"x" * 200_000 + b'"]\n["a"]\n'
    replies = serve_requests(
        StubModel([[1, 0]]), letter_meta, requests, "batch", max_event_bytes=100
    )
    assert [reply["status"] for reply in replies] == ["error", "ok"]


def test_serve_redirects_model_output_to_stderr(directory, letter_meta):
    script = """if True:
        import ctypes, os, sys
        from vwjson import gate

        class PrintingModel:
            classes_ = ["a"]

            def predict_proba(self, inputs):
                print("Python")
                print("original", file=sys.__stdout__)
                ctypes.CDLL(None).puts(b"libc")
                os.system("echo child")
                return [[1]]

        print("loading")
        gate.serve(PrintingModel(), gate.Meta.load(sys.argv[1]), "batch")
    """
    args = [sys.executable, "-c", script, directory / "crvd.meta.json"]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    result = subprocess.run(args, input='["a"]\n', env=env, capture_output=True, text=True)
    assert json.loads(result.stdout)["output"] == "a"
    assert sorted(result.stderr.split()) == ["Python", "child", "libc", "loading", "original"]


def test_train_with_missing_meta_file_keeps_existing_model(directory):
    make_numeric_task(2).write_export(directory, 20)
    backend = GateBackend(directory)
    gate.train(backend.meta, backend.model)
    before = backend.model_file.read_bytes()
    assert run_cli("gate", "train", directory / "crdv.meta.json", backend.model).returncode == 2
    assert backend.model_file.read_bytes() == before


def test_windows_scripts_ignore_default_python_bin_of_gate(tmp_path):
    script = (gate.install(tmp_path) / "apply.cmd").read_text().splitlines()
    default_check = r'if /i "%PYTHON_BIN%"=="%HOMEDRIVE%%HOMEPATH%\Miniconda3\python.exe"'
    assert script.index(f'{default_check} set "PYTHON_BIN="') < script.index(
        'if defined PYTHON_BIN set "VWJSON_PYTHON=%PYTHON_BIN%"'
    )
