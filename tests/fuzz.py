"""python -m tests.fuzz: no input may give any error but one of the product's own.

One input for each place that fails is saved under fuzz-failures/.
"""

import argparse
import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import traceback
import zlib
from contextlib import chdir, suppress
from pathlib import Path

import atheris
import yaml

with atheris.instrument_imports(include=["auditor"]):
    from auditor.admission.render import validating
    from auditor.advise.audit import Options, audit, audit_with
    from auditor.history.denials import denials
    from auditor.inventory.inventory import silent
    from auditor.inventory.sources.files import read_files
    from auditor.policy.config.load import parse_config
    from auditor.report import formats
    from auditor.scan.judge import Judge
    from auditor.util.errors import AuditError
    from tests.support import history, rbac
    from tests.support.damage import with_wrong_value
    from tests.support.families import FAMILY
    from tests.support.injectors import namespace, runtime_class
    from tests.support.log_shapes import SHAPES
    from tests.support.objects import BLANKET, GUARD, POOL, guarded, listed, pod, workload
    from tests.support.run import NOW, ROOT, config_of, write
    from tests.support.wrappers import WRAPPERS

FAILURES = Path("fuzz-failures").absolute()
OBJECTS = [
    guarded(),
    pod("a", "r1", [GUARD], owner=("Job", "j")),
    workload("CronJob", "b", [BLANKET]),
]


def now_and_then(data):
    """What follows a reader is many times slower than the reader."""
    return zlib.crc32(data) % 16 == 0


def files():
    judge = Judge(config_of({"pools": [POOL, FAMILY]}), Options())

    def run(data):
        inventory = read_files([write("input.yaml", data)])
        if now_and_then(data):
            report = audit_with(judge, inventory, NOW, Options())[0]
            for name in formats.FORMATS:
                formats.render(name, report)

    others = [*rbac.granted("ann", "create pods"), namespace("a", [GUARD]), runtime_class([GUARD])]
    values = {"apiVersion": "a.io/v1", "kind": "HelmRelease", "metadata": {"name": "a"}}
    others.append(values | {"spec": {"values": {"tolerations": [BLANKET]}}})
    examples = [path.read_bytes() for path in (ROOT / "examples/manifests").iterdir()]
    others += (each for text in examples for each in yaml.safe_load_all(text))
    wrapped = [wrap(OBJECTS) for wrap in WRAPPERS.values()]
    packed = gzip.compress(json.dumps(OBJECTS).encode())
    return run, [listed(OBJECTS), yaml.safe_dump_all(OBJECTS), packed, *others, *examples, *wrapped]


def configs():
    def run(data):
        config = parse_config(data)
        validating(config, enforce=True)
        if zlib.crc32(data) % 128 == 0:
            audit(read_files([write("input.json", listed(OBJECTS))]), config, NOW, Options())

    texts = [
        (ROOT / name).read_text()
        for name in ("examples/taint-auditor.yaml", "tests/report/released/config.yaml")
    ]
    family = {"pools": [FAMILY | {"access": [{"user": "a", "reason": "b"}]}]}
    return run, [*texts, *(json.dumps(yaml.safe_load(t), default=str) for t in texts), family]


def logs():
    for minute in (0, 1):
        history.record(minute, *history.CLEAN)

    def run(data):
        denials([write("audit.log", data)], None, silent)
        if now_and_then(data):
            history.history("audit.log")

    events = [*history.visit(0.2, 0.3), history.wrote(0.4, "patch", guarded())]
    failure = json.dumps([{"message": "unauthorized-pod: pool a ", "policy": "taint-auditor.a.b"}])
    events[0]["annotations"] = {"validation.policy.admission.k8s.io/validation_failure": failure}
    return run, [*events, *(shape(events) for shape in SHAPES.values())]


def mutate(data, most, seed):
    """Bytes alone would seldom stay JSON."""
    rng = random.Random(seed)
    with suppress(ValueError, IndexError, RecursionError):
        if rng.random() < 0.5:
            return json.dumps(with_wrong_value(rng, json.loads(data))).encode()[:most]
    return atheris.Mutate(data, most)


def fuzz(target, seconds):
    run, seeds = target()
    for number, each in enumerate(seeds):
        write(f"corpus/{number}", each)

    def one(data):
        try:
            run(data)
        except AuditError:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "/auditor/" in frame.filename][-1]
            name = f"{target.__name__}-{Path(last.filename).stem}-{last.lineno}"
            write(FAILURES / name, data)
            write(FAILURES / f"{name}.txt", traceback.format_exc())

    flags = [f"-max_total_time={seconds}", "-max_len=16384", "-seed=1", "-timeout=30"]
    flags.append(f"-artifact_prefix={FAILURES}/{target.__name__}-")
    atheris.Setup([sys.argv[0], "corpus", *flags], one, custom_mutator=mutate)
    atheris.Fuzz()


def main():
    targets = {each.__name__: each for each in (files, configs, logs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="for each reader")
    parser.add_argument("--only", choices=targets, help="run one, with libFuzzer's own output")
    asked = parser.parse_args()
    FAILURES.mkdir(exist_ok=True)
    if asked.only:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            fuzz(targets[asked.only], asked.seconds)
    print("| Reader | Inputs | Places that failed |\n|---|---|---|")
    for name in targets:  # libFuzzer ends its process
        own = [sys.executable, "-m", "tests.fuzz", f"--only={name}", f"--seconds={asked.seconds}"]
        log = subprocess.run(own, capture_output=True, text=True, errors="replace").stderr
        if not (runs := re.search(r"Done (\d+) runs", log)):
            return log[-3000:]
        failed = len(list(FAILURES.glob(f"{name}-*.txt")))
        print(f"| {name} | {int(runs[1]):,} | {failed} |", flush=True)
    return any(FAILURES.iterdir())


sys.exit(main())
