"""Kedro's configuration in layers: the packaged defaults, and a study's overrides on top."""

from pathlib import Path
from typing import Any

from kedro.config import OmegaConfigLoader
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from floodwatch.config.defaults import PACKAGED_CONF, merge
from floodwatch.errors import UserError, suggest

_UNREADABLE_CREDENTIALS = (
    "conf/local/credentials.yml cannot be read. It should be YAML of this form:\n"
    "stores:\n  s3://: {key: KEY, secret: SECRET}"
)


class LayeredConfigLoader(OmegaConfigLoader):
    """Later layers win, key by key: packaged base, study base, packaged env, study env, --params.

    A study thus holds only what it changes, and upgrades reach all the rest.
    """

    def __init__(self, conf_source: str, **options: Any) -> None:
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
        if key == "credentials":
            stores = merged["stores"]
            if not (
                isinstance(stores, dict) and all(isinstance(each, dict) for each in stores.values())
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
