"""The selectors by name. To add one, write its function, list it here and give it settings."""

_HERE = "floodwatch.ml.selection"

SELECTORS = {
    "all": f"{_HERE}.interface.keep_all",
    "pso": f"{_HERE}.pso.select_by_swarm",
    "mrmr_pca": f"{_HERE}.filters.select_by_mrmr",
    "corr_pca": f"{_HERE}.filters.select_uncorrelated",
    "paper19": f"{_HERE}.filters.select_published",
}
