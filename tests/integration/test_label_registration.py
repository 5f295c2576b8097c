"""Label types that are registered in another process."""

import pickle
import subprocess
import sys


def test_batch_of_registered_type_unpickles_without_registration():
    script = """if True:
        import pickle, sys, vwjson
        from vwjson import Field, Kind, LabelType
        fields = (Field("grade", Kind.INTEGER, outcome=True), Field("at", is_list=True))
        vwjson.register_label_type(LabelType("rank", fields, shorthand="grade"))
        assert "label-rank" in vwjson.schema()["$defs"]
        batch = vwjson.parse('{"_label_rank":3}\\n{"_label_rank":{"at":[1,2]}}')
        pickle.dump(batch, sys.stdout.buffer)
    """
    batch = pickle.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert batch.labels["grade"].tolist() == [3, -1]
    assert [row.tolist() for row in batch.labels["at"]] == [[], [1, 2]]
