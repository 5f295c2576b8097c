"""Lines of legacy JSON and DSJSON, with the ujson that each migrates to."""

CB_SHARED = '"_label_cb":{"type":"shared"}'
CB_ACTION = '"_label_cb":{"type":"action"}'
CB_CHOSEN = '"_label_cb":{"type":"action","cost":1,"probability":0.5}'
SECOND_CHOSEN = f'{{"_examples":[{{{CB_SHARED}}},{{{CB_ACTION},"a":1}},{{{CB_CHOSEN},"a":2}}]}}'
LABEL_KEYS = '"_label_cost":1,"_label_probability":0.5'
MULTI = '"_multi":[{"a":1},{"a":2}]'
CCB_EXAMPLES = '{"_label_ccb":{"type":"shared"}},{"_label_ccb":{"type":"action"}}'
SLATES_TEMPLATE = (
    '{"_label_slates":{"type":"action","_slot_id":0},%s},{"_label_slates":{"type":"slot"}}'
)

# Each case is "format" or "format label_type", the legacy line, and the expected ujson.
LEGACY_CASES = [
    ("json", '{"_label":1.50,"n":{"a":1}}', '{"_label_simple":1.50,"n":{"a":1}}'),
    ("json", '{"n":{"_label":3,"a":1},"b":2}', '{"_label_simple":3,"n":{"a":1},"b":2}'),
    ("json", '{"n":{"a":1,"_label":3}}', '{"_label_simple":3,"n":{"a":1}}'),
    ("json", '{"_label_LABEL":1,"_label_weight":2}', '{"_label_simple":{"label":1,"weight":2}}'),
    (
        "json",
        '{"_label":" +01. .5 -2e0"}',
        '{"_label_simple":{"label":1,"weight":0.5,"initial":-2e0}}',
    ),
    ("json", '{"_label":null,"_tag":null}', '{"_meta_label":null,"_tag":null}'),
    ("json", '{ "_x\\u0079" : [1] , "c":{"a":1}}', '{"_meta_x\\u0079":[1],"c":{"a":1}}'),
    ("json", '{"é":{"a":1},"a":1,"a":1}', '{"é":{"a":1},"a":1,"a":1}'),
    ("json", '{"_tag":"save_model"}', '{"_tag":"save_model"}'),
    (
        "json multiclass",
        '{"_label":{"Label":3,"Weight":0.5}}',
        '{"_label_multiclass":{"label":3,"weight":0.5}}',
    ),
    ("json multilabel", '{"_label":"0,2"}', '{"_label_multilabel":[0,2]}'),
    (
        "json cs",
        '{"_label":"1:0.5 2"}',
        '{"_label_cs":{"costs":[{"label":1,"cost":0.5},{"label":2}]}}',
    ),
    ("json", '{"_label":"2:1:0.5"}', '{"_label_cb":{"action":2,"cost":1,"probability":0.5}}'),
    (
        "json cb_eval",
        '{"_label":"1 2:3:1"}',
        '{"_label_cb_eval":{"action":1,"costs":[{"action":2,"cost":3,"probability":1}]}}',
    ),
    ("json nolabel", '{"_label":1}', '{"_label_nolabel":{},"_meta_label":1}'),
    (
        "json",
        '{"_label":"ca 1:2:3 pdf 0:1:1 chosen_action 2"}',
        '{"_label_continuous":{"action":1,"cost":2,"pdf_value":3,'
        '"pdf":[{"left":0,"right":1,"pdf_value":1}],"chosen_action":2}}',
    ),
    (
        "json",
        '{"_label_ca":{"cost":1}}',
        '{"_label_continuous":{"cost":1,"action":0,"pdf_value":0}}',
    ),
    ("json", f'{{{MULTI},{LABEL_KEYS},"_labelIndex":1}}', SECOND_CHOSEN),
    ("json", f'{{{MULTI},{LABEL_KEYS},"_label_Action":2}}', SECOND_CHOSEN),
    ("json", f'{{{MULTI},"_labelIndex":1,"_label":{{"cost":1,"Probability":0.5}}}}', SECOND_CHOSEN),
    ("json", f'{{"_label":"shared","_multi":[{{"a":1}},{{"a":2,{LABEL_KEYS}}}]}}', SECOND_CHOSEN),
    (
        "json",
        f'{{{MULTI},"_labelIndex":1,"_label":"0:1:0.5"}}',
        SECOND_CHOSEN.replace('"cost"', '"action":0,"cost"'),
    ),
    (
        "dsjson",
        f'{{"c":{{{MULTI}}},{LABEL_KEYS},"_labelIndex":1,"_label_Action":2}}',
        SECOND_CHOSEN,
    ),
    (
        "dsjson",
        f'{{{LABEL_KEYS},"_label_Action":16777217,"c":{{{MULTI}}},"_labelIndex":1}}',
        SECOND_CHOSEN.replace('"cost"', '"action":16777217,"cost"'),
    ),
    (
        "dsjson",
        '{"_label_cost":1,"c":{"_multi":[],"_p":[1]}}',
        f'{{"_meta":{{"_label_cost":1}},"_skip":true,"_examples":[{{{CB_SHARED},"_meta_p":[1]}}]}}',
    ),
    (
        "dsjson",
        '{"pdrop":0.9,"_skipLearn":true,"c":{"_multi":[{}]}}',
        '{"_meta":{"pdrop":0.9,"_skipLearn":true},"_skip":true,"_examples":['
        '{"_label_cb":{"type":"shared","weight":9.999998092651367}},'
        '{"_label_cb":{"type":"action","weight":9.999998092651367}}]}',
    ),
    ("dsjson", '{"RewardValue":1E0}', '{"_meta":{"RewardValue":1E0},"_examples":[]}'),
    ("dsjson", '[AT "5"\t]', '{"_meta":{"checkpoint":"[AT \\"5\\"\\t]"},"_examples":[]}'),
    ("dsjson", '[{"c": 1}]', '{"_meta":{"checkpoint":"[{\\"c\\": 1}]"},"_examples":[]}'),
    (
        "dsjson",
        '{"_outcomes":[{"_label_cost":1,"k":2},{"_a":0,"_p":1}],'
        '"c":{"_p":[1],"_multi":[{}],"_slots":[{"_id":"s"},{}]}}',
        '{"_examples":[{"_label_ccb":{"type":"shared"},"_meta_p":[1]},{"_label_ccb":{"type":"action"}},'
        '{"_label_ccb":{"type":"slot","_label_cost":1},"_meta_id":"s","_meta_outcome":{"k":2}},'
        '{"_label_ccb":{"type":"slot","_a":[0],"_p":[1]}}]}',
    ),
    (
        "dsjson",
        '{"c":{"_multi":[{}],"_slots":[{"_inc":[0]}]},"_outcomes":[{"_id":"x","_o":[{"v":1}]}]}',
        f'{{"_meta":{{"ids":["x"],"o":[{{"v":1}}]}},"_examples":[{CCB_EXAMPLES},'
        '{"_label_ccb":{"type":"slot","_inc":[0]}}]}',
    ),
    (
        "json",
        '{"_multi":[{}],"_slots":[{"_label":"ccb slot 0:-1:0.5,0:0.5 0"}]}',
        f'{{"_examples":[{CCB_EXAMPLES},'
        '{"_label_ccb":{"type":"slot","_label_cost":-1,"_a":[0,0],"_p":[0.5,0.5],"_inc":[0]}}]}',
    ),
    (
        "dsjson ccb",
        f'{{{LABEL_KEYS},"_label_Action":1,"c":{{"_multi":[{{}}]}}}}',
        f'{{"_meta":{{"_label_Action":1}},"_examples":[{CCB_EXAMPLES},'
        '{"_label_ccb":{"type":"slot","_label_cost":1,"_a":[0],"_p":[0.5]}}]}',
    ),
    (
        "dsjson",
        '{"EventId":null,"_label_cost":"NaN","c":{"_text":"a","_slots":[{}],'
        '"_multi":[{"_slot_id":0,"a_long_key":"v","n":-1,"w":8589934592,"z":null}]}}',
        '{"_meta":{"EventId":null},"_examples":[{"_label_slates":{"type":"shared",'
        '"_label_cost":"NaN"},"_meta_text":"a"},'
        + SLATES_TEMPLATE % '"a_long_key":"v","n":-1,"w":8589934592,"z":null'
        + "]}",
    ),
    (
        "dsjson cb_with_observations",
        '{"c":{"_multi":[{}]},"o":[{"v":{"_k":0,"x":1},"Id":"e"},{"_definitely_bad":true,"v":2}]}',
        '{"_meta":{"o":[{"v":{"_k":0,"x":1},"Id":"e"},{"_definitely_bad":true,"v":2}]},"_examples":['
        '{"_label_cb_with_observations":{"type":"shared"}},'
        '{"_label_cb_with_observations":{"type":"action"}},'
        '{"_label_cb_with_observations":{"type":"observation","definitely_bad":true},'
        '"v":{"_meta_k":0,"x":1},"v":2}]}',
    ),
    (
        "dsjson",
        '{"c":{},"pdf":[{"left":0,"right":2,"pdf_value":0.5}]}',
        '{"_examples":[{"_label_continuous":{"pdf":[{"left":0,"right":2,"pdf_value":0.5}]}}]}',
    ),
    (
        "dsjson",
        '{"c":{},"pdf":[{"left":0,"right":2,"pdf_value":2}]}',
        '{"_meta":{"pdf":[{"left":0,"right":2,"pdf_value":2}]},"_examples":[{"_label_continuous":{}}]}',
    ),
    (
        "dsjson",
        '{"c":{},"pdf":[{"chosen_action":2}]}',
        '{"_examples":[{"_label_continuous":{"chosen_action":2}}]}',
    ),
]


def parse_format_spec(format_spec):
    """Return the read options for "format" or "format label_type"."""
    return dict(zip(["format", "label_type"], format_spec.split(), strict=False))
