# Helm refuses a key that is not in this file.

# Build the image from the Dockerfile, and push it where the cluster can pull it.
image:
  repository: registry.example/taint-auditor
  tag: "" # default: the chart's appVersion
  pullSecrets: []

# cronjob scans on a schedule, with a service account that can only list.
# watch runs a Deployment instead, on the same volume or bucket: see docs/watch.md. Its Service
# exposes the metrics, and not the report.
mode: cronjob

# Scans never overlap. Findings do not fail the Job, but an incomplete scan does.
schedule: "17 * * * *"
activeDeadlineSeconds: 900

watch:
  # The longest time between two records.
  intervalMinutes: 60
  # Two watchers fill each other's gaps, and each posts its own alerts. It needs reports.url.
  replicas: 1

# Names the cluster in reports, in finding ids and in the output folder. Unique within a fleet.
clusterName: cluster

# The content of taint-auditor.yaml, as text (--set-file config=taint-auditor.yaml) or as YAML.
# Without one, each scan judges the pools that `taint-auditor init` would draft.
config:

# Your own Rego rules, each as text under a name: --set-file customRules.owner=owner.rego
customRules: {}

reports:
  # An object store, such as s3://bucket. Without it, reports go to a volume, which you read through
  # the reader Deployment. That has no port and no token, so you need permission to exec into it.
  # While it is scaled up, scans run on its node, because only one node can mount the volume.
  url: ""
  # A Secret whose keys become environment variables. For S3, give AWS_ACCESS_KEY_ID and
  # AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL if the store is not Amazon's.
  secretName: ""
  # How many dated scans to keep. With 0, only the latest is kept, with no baseline and no records.
  history: 48
  # For how many days each scan's small record is kept, for `taint-auditor history`.
  recordDays: 400
  volume:
    existingClaim: ""
    storageClassName: ""
    size: 5Gi

# Sign each scan's reports with an ECDSA P-256 key in PEM, from a Secret in this namespace.
signing:
  secretName: ""
  key: key.pem

# Post what has changed to the webhook, chat or pager whose URL is in this Secret.
notify:
  secretName: ""
  key: url

# Write OpenReports objects. It needs their CRDs, and grants write access to them.
publish: false

# The URL of a Prometheus Pushgateway.
pushgateway: ""

monitoring:
  # For the Prometheus Operator. A ServiceMonitor needs mode: watch.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # For all three, such as the label by which your Prometheus selects its objects.
  labels: {}

# More flags for `scan` or `watch`. A flag here replaces the chart's own flag of that name.
extraArgs: []

# See docs/performance.md for how these follow from the size of the cluster.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

serviceAccountAnnotations: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# Leave the user and group ids to OpenShift. Helm detects OpenShift when it can reach the cluster,
# so set this only when it cannot, as with `helm template`.
openshift: false
# Fields that replace those of the pod's own security context, which runs as user and group 65532.
# By default the pod meets the `restricted` Pod Security level.
podSecurityContext: {}
