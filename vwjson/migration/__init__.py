"""`migrate`: rewriting DSJSON, legacy JSON or VW text as ujson, file by file."""
