"""The selectors by name. To add one, write its function, list it here and give it settings."""

_HERE = "floodwatch.features.selection"

SELECTORS = {
    "all": f"{_HERE}.interface.keep_all",
}
