"""Reading and migration on a real Dask cluster of worker processes, on loopback."""

import gzip
import io
import os
import signal
import subprocess
import sys
import threading

import distributed
import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import read_directory_files
from tests.support.paths import REPOSITORY_ROOT
from tests.support.servers import start_web_server
from vwjson.dask import read_batches


def make_log(start, stop):
    return to_json_lines(*map(make_cb_event, range(start, stop))).encode()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={
                "allowed_failures": 1,
                "dashboard": False,
                "dashboard_address": "127.0.0.1:0",
            },
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def source_directory(tmp_path, monkeypatch, client):
    """A relative path, which does not exist in the working directory of the workers."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old/day").mkdir(parents=True)
    (tmp_path / "old/a.json").write_bytes(make_log(0, 100) + b'{"c":1}\n[END]\n')
    (tmp_path / "old/day/b.json.gz").write_bytes(gzip.compress(make_log(100, 200)))
    (tmp_path / "old/empty.json").touch()
    return "old"


def kill_worker_on_get(server, client, name, kills_every_time=False):
    """Kill the worker that requests `name`, and return an event that is set when that happens."""
    killed = threading.Event()

    def on_get(requested_name):
        if requested_name == name and (kills_every_time or not killed.is_set()):
            (busy_worker,) = (worker for worker, tasks in client.processing().items() if tasks)
            killed.set()
            os.kill(client.run(os.getpid, workers=[busy_worker])[busy_worker], signal.SIGKILL)

    server.on_get = on_get
    return killed


def test_bag_contains_input_in_order(client, source_directory):
    options = {"format": "dsjson", "on_error": "skip", "bits": 20}
    bag = read_batches(source_directory, batch_size=16, partition_bytes=10_000, **options)
    assert bag.npartitions == 3 + 1 + 1
    batches = client.compute(bag).result()
    expected = vwjson.read(source_directory, **options)
    concatenated = vwjson.Batch.concat(batches)
    assert (concatenated, concatenated.skipped) == (expected, expected.skipped)
    assert max(map(len, batches)) == 16
    assert client.compute(bag.map(len).sum()).result() == 200


def test_parse_error_in_worker_reaches_client(client, source_directory):
    with pytest.raises(vwjson.ParseError, match=r"a\.json:101: \$\.c"):
        client.compute(read_batches(source_directory, format="dsjson")).result()


def test_workers_receive_registered_label_types(client, tmp_path):
    (tmp_path / "log.json").write_text('{"_label_stars":{"count":4}}\n')
    script = """if True:
        import sys, distributed, vwjson, vwjson.dask
        field = vwjson.Field("count", vwjson.Kind.INTEGER)
        vwjson.register_label_type(vwjson.LabelType("stars", (field,)))
        with distributed.Client(sys.argv[1]):
            print(vwjson.dask.read_batches(sys.argv[2]).compute()[0].labels["count"])
    """
    args = [sys.executable, "-c", script, client.scheduler.address, tmp_path / "log.json"]
    assert subprocess.check_output(args, text=True) == "[4]\n"


def test_streams_and_shards_on_cluster_raise_value_error(client, source_directory):
    with pytest.raises(ValueError, match="workers cannot read"):
        read_batches(io.BytesIO(b""))
    with pytest.raises(ValueError, match="workers cannot read"):
        vwjson.migrate(io.BytesIO(b""), "new.json", scheduler=client)
    with pytest.raises(ValueError, match="workers cannot write"):
        vwjson.migrate("old/a.json", "-", scheduler=client)
    with pytest.raises(ValueError, match="not shard"):
        read_batches(source_directory, shard=(0, 2))


def test_migrate_command_on_cluster_matches_local_files_and_report(
    client, source_directory, tmp_path
):
    flags = ["--on-error", "skip", "--verify"]
    local_report = vwjson.migrate(source_directory, "local", on_error="skip", verify=True)
    result = run_cli(
        "migrate",
        source_directory,
        "-o",
        "cluster",
        *flags,
        "--scheduler",
        client.scheduler.address,
    )
    assert (result.returncode, result.stdout) == (0, f"{local_report}\n")
    assert "1 rejected, kept in cluster/a.json.rejects" in result.stderr
    assert read_directory_files(tmp_path / "cluster") == read_directory_files(tmp_path / "local")


def test_migration_with_failed_file_keeps_other_outputs_and_resumes(
    client, source_directory, tmp_path
):
    with pytest.raises(vwjson.ParseError, match=r"a\.json:101"):
        vwjson.migrate(source_directory, "new", scheduler=client)
    assert sorted(read_directory_files(tmp_path / "new")) == ["day/b.json.gz", "empty.json"]
    with pytest.raises(FileExistsError):
        vwjson.migrate(source_directory, "new", scheduler=client)
    report = vwjson.migrate(source_directory, "new", scheduler=client, resume=True, on_error="skip")
    assert [file.status for file in report.files] == ["migrated", "already done", "already done"]


def test_migration_survives_worker_killed_during_file(client, tmp_path):
    with start_web_server() as server:
        server.files["a.json.gz"] = gzip.compress(make_log(0, 300) + b'{"c":1}\n')
        url = f"{server.url}/a.json.gz"
        options = {"on_error": "skip"}
        local_report = vwjson.migrate(url, f"{tmp_path}/local/", **options)
        killed = kill_worker_on_get(server, client, "a.json.gz")
        cluster_report = vwjson.migrate(url, f"{tmp_path}/cluster/", scheduler=client, **options)
    assert killed.is_set()
    assert cluster_report.kinds == local_report.kinds
    assert read_directory_files(tmp_path / "cluster") == read_directory_files(tmp_path / "local")


def test_migration_survives_worker_killed_between_output_and_report(
    client, source_directory, tmp_path
):
    class KillWorkerOnce(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            marker_path = tmp_path / "died"
            if finish == "memory" and not marker_path.exists():
                marker_path.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    local_report = vwjson.migrate(source_directory, "local", on_error="skip")
    client.wait_for_workers(2)
    client.register_plugin(KillWorkerOnce(), name="dies")
    cluster_report = vwjson.migrate(source_directory, "cluster", on_error="skip", scheduler=client)
    assert (tmp_path / "died").exists()
    assert cluster_report.kinds == local_report.kinds
    assert read_directory_files(tmp_path / "cluster") == read_directory_files(tmp_path / "local")


def test_bag_survives_killed_worker(client):
    client.wait_for_workers(2)
    with start_web_server() as server:
        server.files["a.json"] = make_log(0, 300)
        bag = read_batches(f"{server.url}/a.json", format="dsjson")
        killed = kill_worker_on_get(server, client, "a.json")
        batches = client.compute(bag).result()
    assert killed.is_set()
    assert vwjson.Batch.concat(batches) == vwjson.parse(make_log(0, 300), format="dsjson")


def test_file_that_kills_every_worker_is_reported(client, tmp_path):
    client.wait_for_workers(2)
    with start_web_server() as server:
        server.files["a.json"] = make_log(0, 1)
        kill_worker_on_get(server, client, "a.json", kills_every_time=True)
        with pytest.raises(OSError, match="Each worker that took this file died") as raised:
            vwjson.migrate(f"{server.url}/a.json", tmp_path / "a.json", scheduler=client)
    assert (len(raised.value.report.failed), read_directory_files(tmp_path)) == (1, {})


def test_invalid_scheduler_address_exits_with_status_2(tmp_path):
    log_path = REPOSITORY_ROOT / "examples/data/decisions.dsjson"
    result = run_cli("migrate", log_path, "-o", tmp_path / "out", "--scheduler", "nonsense://")
    assert result.returncode == 2
    assert "nonsense" in result.stderr


def test_resume_on_cluster_keeps_output_of_another_source(client, source_directory, tmp_path):
    (tmp_path / "first.json").write_bytes(make_log(0, 3))
    (tmp_path / "second.json").write_bytes(make_log(3, 6))
    vwjson.migrate("first.json", "new.json")
    original_output = (tmp_path / "new.json").read_bytes()
    with pytest.raises(FileExistsError, match="was made from"):
        vwjson.migrate("second.json", "new.json", scheduler=client, resume=True)
    assert (tmp_path / "new.json").read_bytes() == original_output
