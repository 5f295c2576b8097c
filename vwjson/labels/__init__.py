"""Label types: tables of fields that define both the parser's behaviour and the JSON Schema."""
