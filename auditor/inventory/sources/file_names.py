"""What a file's name says about it."""

import re

from auditor.inventory.sources.members import ARCHIVE_SUFFIXES, NOT_READ_SUFFIXES
from auditor.kube.refs import WORKLOAD_KINDS

_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".jsonl", ".ndjson", *ARCHIVE_SUFFIXES)
_LOG = re.compile(r"\.log(\.[\d.-]+)?(\.(gz|bz2|xz))?$|(^|/)logs\.txt$|(^|/)(pod)?logs/.*\.txt$")
_JSON_LOG = re.compile(r"\.log\.([^/]*\.)?(json|jsonl|ndjson)$")
_NAMED_FOR = r"(^|[/_-])({})\.\w+(\.(gz|bz2|xz))?$"
_DUMP = re.compile(_NAMED_FOR.format("pods|nodes"))
_WORKLOADS = re.compile(_NAMED_FOR.format("|".join(name for _, name, _ in WORKLOAD_KINDS.values())))
_ERROR_LIST = re.compile(r"(^|/)(pods|nodes)-errors\.json$")
_RBAC_ERROR_LIST = re.compile(r"(^|/)(cluster)?role(binding)?s-errors\.json$", re.I)
_RBAC = re.compile(r"(rbac|role-?binding|clusterrole)[^/]*$|rolebindings/", re.I)
_VALUES = re.compile(r"values[^/]*\.ya?ml$")
_TEMPLATE = re.compile(r"\.(j2|jinja2?|tpl|tmpl|gotmpl|tftpl|erb|mustache|hbs|template|in)$")
# Folders in which a package manager keeps other projects.
VENDORED = ("vendor", "node_modules", ".terraform", ".terragrunt-cache", ".venv")


def is_log(file: str) -> bool:
    return bool(_LOG.search(file.lower())) and not is_dump(file)


def is_data(file: str) -> bool:
    """Whether it is read without being named. `x.log.json` could be a log, so it is not."""
    if file.rpartition("/")[2].startswith("._"):  # macOS keeps a file's attributes in one
        return False
    return file.lower().endswith(_DATA_SUFFIXES) and not _JSON_LOG.search(file.lower())


def is_archive(file: str) -> bool:
    return file.lower().endswith(ARCHIVE_SUFFIXES)


def may_be_packed_data(file: str) -> bool:
    """Whether it is named as a compressed dump or archive is. `app.js.br` is not."""
    inner, dot, ending = file.lower().rpartition(".")
    if dot + ending not in NOT_READ_SUFFIXES or is_log(inner):
        return False
    return is_data(inner) or is_dump(inner) or not re.search(r"\.[a-z][a-z0-9]{0,4}$", inner)


def is_template(file: str) -> bool:
    return bool(_TEMPLATE.search(file.lower()))


def is_dump(file: str) -> bool:
    return bool(_DUMP.search(file))


def is_named_for_objects(file: str) -> bool:
    """For nodes, pods or a kind of workload."""
    return is_dump(file) or bool(_WORKLOADS.search(file))


def is_error_list(file: str) -> bool:
    """Whether it is where a troubleshoot bundle says why it lacks pods or nodes."""
    return bool(_ERROR_LIST.search(file))


def is_named_for_rbac(file: str) -> bool:
    return bool(_RBAC.search(file))


def is_rbac_error_list(file: str) -> bool:
    return bool(_RBAC_ERROR_LIST.search(file))


def is_values(file: str) -> bool:
    """Whether it is named as a chart's values are, which say little without their chart."""
    return bool(_VALUES.search(file))
