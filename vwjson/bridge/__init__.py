"""Running real Vowpal Wabbit on data that vwjson reads."""
