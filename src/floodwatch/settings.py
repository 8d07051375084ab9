"""Kedro's project settings."""

import os
import warnings

from floodwatch.kedro_ext.config_loader import LayeredConfigLoader
from floodwatch.kedro_ext.hooks import StudyHooks
from floodwatch.kedro_ext.session import StudySession

os.environ["KEDRO_DISABLE_TELEMETRY"] = "1"
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)

HOOKS = (StudyHooks(),)
SESSION_CLASS = StudySession
CONFIG_LOADER_CLASS = LayeredConfigLoader
CONFIG_LOADER_ARGS = {"base_env": "base", "default_run_env": "local"}

# `--pipeline` is one of our fixed names, and Kedro is pinned below the release that drops it.
warnings.filterwarnings("ignore", message="Option '--pipeline' is deprecated")
# Kedro's own call into OmegaConf, which a user can do nothing about.
warnings.filterwarnings("ignore", message=r"register_new_resolver\(\) is deprecated")
