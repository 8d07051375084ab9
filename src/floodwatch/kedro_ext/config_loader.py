"""Kedro's configuration in layers: the packaged defaults, and a study's overrides on top."""

import atexit
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import fsspec
from kedro.config import OmegaConfigLoader
from kedro.framework.project import pipelines
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from floodwatch.config.defaults import PACKAGED_CONF, default_parameters, merge
from floodwatch.config.model_registry import MODELS
from floodwatch.config.schema import Settings
from floodwatch.config.sections import field_types
from floodwatch.config.validation import validate_settings
from floodwatch.errors import UserError, suggest
from floodwatch.ml.balancing.registry import GANS
from floodwatch.study.planning.choices import NAMED_MODELS, TRAINING_PIPELINES

_TRAINING = (*TRAINING_PIPELINES, NAMED_MODELS)
_PATTERNS = {
    "{name}.selections": _TRAINING,
    "{name}.balances": _TRAINING,
    "{name}.own_trials": _TRAINING,
    "gan_augment.{name}.generators": GANS,
    "gan_augment.{name}.rows": GANS,
    "{name}_trials": (*MODELS, *GANS, *_TRAINING, "baseline"),
}
_UNREADABLE_CREDENTIALS = (
    "conf/local/credentials.yml cannot be read. It should be YAML of this form:\n"
    "stores:\n  s3://: {key: KEY, secret: SECRET}"
)


class LayeredConfigLoader(OmegaConfigLoader):
    """Later layers win, key by key: packaged base, study base, packaged env, study env, --params.

    A study thus holds only what it changes, and upgrades reach all the rest.
    """

    def __init__(self, conf_source: str, **options: Any) -> None:
        # The layers are read through one filesystem, so an archive or a URL is copied to this one.
        if "://" in str(conf_source) or Path(conf_source).is_file():
            conf_source = _local_copy(str(conf_source))
        # The packaged layers usually lie under a hidden folder, .venv.
        super().__init__(conf_source, ignore_hidden=False, **options)

    def __getitem__(self, key: str) -> dict[str, Any]:
        if key in self.data or key not in self.config_patterns:
            return super().__getitem__(key)
        self._register_runtime_params_resolver()
        try:
            layers = [
                self.load_and_merge_dir_config(
                    str(folder), self._patterns(key), key, set(), key == "credentials"
                )
                for folder in self._folders(key)
            ]
        except (YAMLError, OmegaConfBaseException, ValueError, TypeError) as error:
            if key == "credentials":  # The parser's message may quote a secret.
                raise UserError(_UNREADABLE_CREDENTIALS) from None
            raise UserError(f"The {key} in conf/ or --params cannot be read: {error}") from None
        merged = merge(*layers)
        if key == "parameters":
            return _checked(merged)
        if key == "catalog":
            return _with_patterns_written_out(merged)
        if key == "credentials":
            stores = merged["stores"]
            if not (
                isinstance(stores, dict)
                and all(isinstance(options, dict) for options in stores.values())
            ):
                raise UserError(_UNREADABLE_CREDENTIALS)
        return merged

    def _patterns(self, key: str) -> list[str]:
        # A recursive pattern would also find an editor's hidden copies, such as Jupyter's.
        return [pattern for pattern in self.config_patterns[key] if not pattern.startswith("**")]

    def _folders(self, key: str) -> list[Path]:
        roots = [PACKAGED_CONF, Path(self.conf_source).resolve()]
        environment = self.env or self.default_run_env
        known = {
            path.name for root in roots if root.is_dir() for path in root.iterdir() if path.is_dir()
        }
        if environment not in known | {self.default_run_env}:
            raise UserError(
                f"There is no environment {environment!r}. {suggest(environment, sorted(known))}"
            )
        # Credentials and paths belong to the machine, so `local` gives them to every environment.
        names = [self.base_env, *(["local"] if key != "parameters" else []), environment]
        return list(
            dict.fromkeys(root / name for name in names for root in roots if (root / name).is_dir())
        )


def _checked(parameters: dict[str, Any]) -> dict[str, Any]:
    """Validate the parameters, and return them as plain values for nodes and Kedro-Viz."""
    studys_own = {
        name: parameters.pop(name)
        for name in list(parameters)
        if name not in default_parameters() and _is_an_input(name)
    }
    return asdict(validate_settings(parameters)) | studys_own


def _is_an_input(parameter: str) -> bool:
    """Whether one of the study's own nodes takes this parameter. If none does, it is a typo."""
    if parameter in field_types(Settings):
        return False
    inputs = {name for pipeline in pipelines.values() for name in pipeline.all_inputs()}
    return any(f"{name}.".startswith(f"params:{parameter}.") for name in inputs)


def _with_patterns_written_out(catalog: dict[str, Any]) -> dict[str, Any]:
    """An entry for each name that our patterns stand for, so that a misspelt one is an error."""
    entries = {}
    for pattern, names in _PATTERNS.items():
        template = catalog.pop(pattern)
        for name in names:
            filepath = template["filepath"].replace("{name}", name)
            entries[pattern.format(name=name)] = merge(template, {"filepath": filepath})
    return entries | catalog


def _local_copy(source: str) -> str:
    folder = tempfile.mkdtemp(prefix="floodwatch-conf-")  # Only its owner can read the keys in it.
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    url = (
        source if "://" in source else f"{'zip' if source.endswith('.zip') else 'tar'}://::{source}"
    )
    try:
        filesystem, root = fsspec.url_to_fs(url, skip_instance_cache=True)
        for path in filesystem.find(root):
            relative = Path(path.removeprefix(root).lstrip("/"))
            if ".." not in relative.parts:
                Path(folder, relative).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, relative).write_bytes(filesystem.cat_file(path))
    except Exception as error:  # Each format's and each store's library has errors of its own.
        raise UserError(f"--conf-source: {source} cannot be read: {error}") from None
    # `kedro package` puts the environments inside a folder, conf.
    top = [path for path in Path(folder).iterdir() if path.name != "__MACOSX"]
    is_wrapped = len(top) == 1 and not any(top[0].glob("*.y*ml"))
    return str(top[0]) if is_wrapped else folder
