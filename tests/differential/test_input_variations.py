"""Variations of legacy JSON that VW trains on correctly are read as VW reads them."""

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.oracle import assert_same_events, batch_to_events, get_label_type, read_vw_events

LABEL_FIELDS = (
    '"_label_cost":-1,"_label_probability":0.5,"_label_Action":1,"_labelIndex":0,"a":[1,2]'
)
MULTI_FIELD = '"_multi":[{"x":1},{"y":1}]'
OUTCOMES_FIELD = '"_outcomes":[{"_label_cost":-1,"_a":[1,0],"_p":[0.5,0.5]}]'
ENVELOPE_FIELDS = [
    *('"_label_Weight":2', '"_label_Initial":0', '"_labelSource":"x"', '"_multi":[]'),
    *('"_examples":3', '"_graph":3', '"__aid":3', '"_p":1,"_p":2', '"_text":5'),
]
CONTEXT_FIELDS = [
    *('"_slots":[]', '"_examples":[1]', '"_inc":[7]'),
    '"n":{"_a":1},"m":{"_a":2}',
]
VARIATIONS = {
    "--dsjson --cb_explore_adf": [
        *(f'{{{LABEL_FIELDS},{field},"c":{{{MULTI_FIELD}}}}}' for field in ENVELOPE_FIELDS),
        *(f'{{{LABEL_FIELDS},"c":{{{field},{MULTI_FIELD}}}}}' for field in CONTEXT_FIELDS),
    ],
    "--dsjson --ccb_explore_adf": [
        f'{{"c":{{{MULTI_FIELD},"_slots":[{{"s":1,{field}}}]}},{OUTCOMES_FIELD}}}'
        for field in ('"_a":[0],"_p":[1]', '"_a":[],"_p":[]', '"_label_cost":3')
    ],
    "--json --ccb_explore_adf": [
        f'{{{MULTI_FIELD},"_slots":[{{"s":1,{field}}}]}}'
        for field in ('"_a":[0,1]', '"_p":[0.5]', '"_label":"ccb slot 0,1 0:1:1"')
    ],
    "--json": [
        *(f'{{"_label":"{text}","x":1}}' for text in ("0x10", "-0x1.8p-1 2", "1\\r\\n")),
        '{"_label":{"Label":1,"Weight":null},"x":1}',
        *(
            f'{{"_label":1,"x":1,{field}}}'
            for field in ('"_slots":[]', '"_outcomes":"won"', '"_examples":3')
        ),
    ],
    "--json --multilabel_oaa 5": ['{"_label":",1,,2,","x":1}'],
    "--json --oaa 2 --named_labels plum,pear": ['{"_label":"pear 2","x":1}', '{"_label":1,"x":1}'],
    "--json --csoaa 2 --named_labels plum,pear": ['{"_label":"pear:1 plum:2","x":1}'],
    "--json --cb 3": ['{"_label":{"Action":1,"Cost":1,"Probability":0.5,"Weight":2},"x":1}'],
    "--json --cb_explore_adf": ['{"_multi":[{"_label":"tea:1:0.5","x":1},{"y":1}]}'],
    "--json --cats 4 --bandwidth 1 --min_value 0 --max_value 8": [
        '{"_label":"ca 1:2:0.5 chosen_action 3 pdf 0:2:0.5","x":1}',
        '{"_label_ca":{"action":1,"cost":null,"pdf_value":1},"x":1}',
    ],
    "--dsjson --slates --chain_hash": [
        '{"_label_cost":1,"_outcomes":[{"_a":[0],"_p":[1]}],"c":{"_text":5,'
        '"_multi":[{"_slot_id":0,"_label":true,"_labelx":1,"__aid":1}],"_slots":[{"_multi":1}]}}'
    ],
}


@pytest.mark.parametrize("flags", VARIATIONS)
def test_variations_read_as_in_vw_and_migrate(flags, tmp_path):
    (tmp_path / "old").write_text(to_json_lines(*VARIATIONS[flags]))
    options = {"format": flags.split()[0][2:], "vw_args": flags}
    batch = vwjson.read(tmp_path / "old", **options)
    assert batch.label_type == get_label_type(flags)
    assert_same_events(
        batch_to_events(batch), read_vw_events(tmp_path / "old", flags), VARIATIONS[flags]
    )
    vwjson.migrate(tmp_path / "old", tmp_path / "new", verify=True, **options)
