"""Opening the engine that the flags ask for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from auditor.policy.engines.base import Engine
from auditor.policy.engines.embedded import Embedded

EngineName = Literal["embedded", "opa"]


@contextmanager
def open_engine(name: EngineName, url: str | None) -> Iterator[Engine]:
    # The OPA client takes half a second to import, which the default engine should not pay.
    if url:
        from auditor.policy.engines.opa import Opa

        shared = Opa(url, os.environ.get("OPA_TOKEN"))
        try:
            yield shared
        finally:
            shared.unload()
    elif name == "opa":
        from auditor.policy.engines.opa_process import started_opa

        with started_opa() as opa:
            yield opa
    else:
        yield Embedded()
