"""What floodwatch assumes of the libraries that it stands on."""

import ast
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

CHECKOUT = Path(__file__).parents[1]
# Each private name of a library that the source uses, and the library.
PRIVATE = {
    "_baseline_prediction": "scikit-learn",
    "_predictors": "scikit-learn",
    "_foreach_copy_": "torch",
    "_foreach_lerp_": "torch",
    "_fused_adam_": "torch",
    "_rapl_files": "codecarbon",
    "_register_runtime_params_resolver": "kedro",
}
# Python's own, and what Kedro documents for a dataset to use.
PUBLIC = {"_replace", "_exit", "_version", "_get_load_path", "_get_versioned_path"}


def test_a_library_whose_private_names_are_used_has_an_upper_bound():
    read, defined = set(), set()
    for path in (CHECKOUT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Attribute):
                (read if isinstance(node.ctx, ast.Load) else defined).add(node.attr)
            elif isinstance(node, ast.ImportFrom):
                read.update(node.module.split("."))
            elif isinstance(node, ast.FunctionDef):
                defined.add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                defined.add(node.id)
    private = {name for name in read - defined if name.startswith("_") and not name.endswith("__")}
    assert private - PUBLIC == set(PRIVATE)
    listed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    bounded = {
        requirement.name
        for requirement in map(Requirement, listed)
        if any(bound.operator == "<" for bound in requirement.specifier)
    }
    assert set(PRIVATE.values()) <= bounded
