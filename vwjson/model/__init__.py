"""Trained VW models: scoring, and attribution of weights to feature names."""
