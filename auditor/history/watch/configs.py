"""The config of a watch, which may change while it runs."""

from collections.abc import Callable, Collection
from pathlib import Path

from auditor.policy.config.load import config_file, load_config
from auditor.policy.config.model import Config
from auditor.util.errors import InputError


class ConfigFile:
    def __init__(
        self, path: Path | None, custom_rules: Collection[str] | None, cluster: str
    ) -> None:
        """Raises if the config is bad now. Later, the last good one stays."""
        self.path = config_file(path)
        self.refusal = ""  # of the file as it is now
        self._load: Callable[[], Config] = lambda: load_config(self.path, custom_rules, cluster)
        self._seen = self._loaded = self._state()
        self.config = self._load() if self.path else None

    def poll(self) -> bool:
        """Whether `config` or `refusal` is new. A file is read once it has stopped changing."""
        self.path = config_file(self.path)
        before, self._seen = self._seen, self._state()
        if self._seen != before or self._seen == self._loaded:
            return False
        self._loaded, had = self._seen, (self.config, self.refusal)
        try:
            config, self.refusal = self._load(), ""
            self.config = self.config if config == self.config else config
        except InputError as error:
            self.refusal = str(error)
        return (self.config, self.refusal) != had

    def _state(self) -> object:
        """A kubelet replaces a ConfigMap's file by moving a link, which `stat` follows."""
        try:
            found = self.path and self.path.stat()
        except OSError:
            return None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns)
