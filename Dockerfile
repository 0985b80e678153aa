# The Python image needs Python 3.11 or newer with venv, and glibc 2.34 or newer.
ARG PYTHON_IMAGE=docker.io/library/python:3.13-slim-bookworm
# The OPA image needs the program at /opa.
ARG OPA_IMAGE=docker.io/openpolicyagent/opa:1.17.0-static
# These two render repositories. They need the programs at /app/kustomize and /usr/bin/helm.
ARG KUSTOMIZE_IMAGE=registry.k8s.io/kustomize/kustomize:v5.8.0
ARG HELM_IMAGE=docker.io/alpine/helm:3.19.0

FROM ${OPA_IMAGE} AS opa
FROM ${KUSTOMIZE_IMAGE} AS kustomize
FROM ${HELM_IMAGE} AS helm

FROM ${PYTHON_IMAGE} AS build
# The object stores that --output-dir can write to: any of s3, gcs and azure.
ARG EXTRAS=s3
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY auditor auditor
COPY policies policies
RUN python3 -m venv /opt/taint-auditor \
 && /opt/taint-auditor/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM ${PYTHON_IMAGE}
# `init` and `--engine embedded` need libatomic.so.1, and --fetch needs git.
# A base without apt must bring its own.
RUN if command -v apt-get; then \
      apt-get update \
      && apt-get install --yes --no-install-recommends libatomic1 git \
      && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=opa /opa /usr/local/bin/opa
COPY --from=kustomize /app/kustomize /usr/local/bin/kustomize
COPY --from=helm /usr/bin/helm /usr/local/bin/helm
COPY --from=build /opt/taint-auditor /opt/taint-auditor
# /dev/shm stays writable when the root file system is not.
ENV PATH=/opt/taint-auditor/bin:/usr/local/bin:/usr/bin:/bin \
    TAINT_AUDITOR_ENGINE=opa \
    TMPDIR=/dev/shm
USER 65532:65532
WORKDIR /work
ENTRYPOINT ["taint-auditor"]
CMD ["scan", "--format", "table"]
