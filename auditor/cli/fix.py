"""taint-auditor fix"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from auditor.advise.audit import Options
from auditor.advise.fix import rehearse_fixes
from auditor.advise.fixes.edits import Obstacle
from auditor.advise.rewrite.rehearse import Rehearsal
from auditor.advise.rewrite.save import clear_drafts, save
from auditor.cli import options
from auditor.cli.streams import say
from auditor.cli.terminal import emit, progress, say_if_no_pool, say_why_incomplete
from auditor.inventory.sources.deployed.reading import Rendering
from auditor.policy.config.clusters import EVERY
from auditor.policy.config.load import config_file, load_config
from auditor.report.model import Finding
from auditor.scan.judge import Judge
from auditor.util import clock
from auditor.util.errors import InputError
from auditor.util.words import count, printable


def fix(
    paths: Annotated[
        list[str],
        Argument(metavar="PATH", help="Manifests, and any dump that has the cluster's nodes."),
    ],
    write: Annotated[bool, Option("--write", help="Change the files.")] = False,
    config: options.ConfigPath = None,
    exclude: options.Exclude = None,
    fetch: options.Fetch = False,
    default_namespace: options.DefaultNamespace = None,
    allow_partial: options.AllowPartial = False,
) -> None:
    """Print a diff that fixes manifests, Helm values and node templates.

    Exits with 1 while there is a diff to apply, or a finding that is left to you.
    """
    for path in map(Path, paths):
        if str(path) == "-" or path.is_fifo() or path.is_char_device():
            raise InputError(f"{path}: fix reads its input more than once, so save it to a file")
    now, config = clock.now(), config_file(config)
    loaded = load_config(config, None, EVERY)
    source = options.Input(paths, None, None, exclude, default_namespace=default_namespace)
    settings = Options(allow_partial=allow_partial)
    rendering = Rendering(fetch, with_pins=False)  # only the checkout can be changed
    with Judge(loaded, settings) as judge, rendering.stage, progress() as show:
        read = partial(source.read_files, show, rendering)
        result = rehearse_fixes(judge, read, rendering, default_namespace, now, settings)
    changed, report = result.changed, result.report
    if write:
        save(changed)
        clear_drafts(map(Path, paths))
    diff = "".join(manifest.diff() for manifest in changed if manifest.is_text_to_git)
    emit("\n".join(map(printable, diff.splitlines())) + "\n" if diff and os.isatty(1) else diff)
    left = list(_left(result))
    unjudged = (f"note: {note.message}" for note in report.coverage.notes if note.unjudged)
    for line in dict.fromkeys([*_made(result), *unjudged, *left]):
        say(line)
    for manifest in changed:
        if not (write or manifest.is_text_to_git):
            say(f"note: {manifest.name} is not UTF-8, so the diff lacks it, and --write changes it")
    files = count(len(changed), "file")
    if changed:
        say(f"Changed {files}." if write else f"--write would change {files}.")
    elif report.complete:
        say("No file to change.")
    say_if_no_pool(report, config)
    say_why_incomplete(report)
    raise Exit(int(bool(left or (changed and not write))) if report.complete else 3)


def _made(result: Rehearsal) -> Iterator[str]:
    for manifest, change in result.made:
        what = f"{manifest.name}: {change.finding.kind} {change.finding.target}"
        yield " ".join([f"{what}: {change.words}.", *change.cautions])


def _left(result: Rehearsal) -> Iterator[str]:
    """Findings in the config are not this command's business, and nor are low ones of a dump."""
    in_cluster = 0
    for finding in result.report.open:
        origin = finding.read_from
        files = [*origin.manifests, *origin.charts] if origin else []
        if files and finding.deployed_by:
            files[:0] = [place.file for place in finding.evidence if place.file]
        why = result.refused.get(finding.id) or _obstacle(result, finding)
        if files and (why or finding.severity != "low"):
            what = f"{files[0]}: {finding.rule} for {finding.kind} {finding.target}"
            yield f"left: {what}: {why or 'a scan shows what to do'}"
        elif origin and origin.dumps and finding.severity != "low":
            in_cluster += 1
    if in_cluster:
        yield f"left: {count(in_cluster, 'finding')} in the cluster: a scan shows what to do"


def _obstacle(result: Rehearsal, finding: Finding) -> str:
    return next((e.reason for e in result.plans[finding.id] if isinstance(e, Obstacle)), "")
