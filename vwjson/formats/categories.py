"""The text of a Python value as a category."""


def format_category(value: object) -> str:
    """Format a value as the core formats a category."""
    if hasattr(value, "item"):  # A NumPy scalar.
        value = value.item()
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0")
