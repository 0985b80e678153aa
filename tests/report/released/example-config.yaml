# yaml-language-server: $schema=../docs/schemas/config.schema.json
version: 1

pools:
  # Cardholder data. A pod needs both the label and one of the namespaces.
  - name: payments
    nodeSelector: {matchLabels: {node-restriction.kubernetes.io/pool: payments}}
    taints: ["dedicated=payments:NoSchedule"]
    podSelector: {matchLabels: {pci: in-scope}}
    namespaces: [payments, "pci-*"]
    confine: true # these pods must not run anywhere else

  # A label alone says who may use the GPUs. Any team can write it, which the scan points out.
  - name: gpu
    nodeSelector: {matchLabels: {accelerator: nvidia}}
    taints: ["nvidia.com/gpu:NoSchedule"]
    podSelector: {matchLabels: {workload: training}}

  # No node has this label any more. With `allowEmpty: true`, that would be accepted.
  - name: signing
    nodeSelector: {matchLabels: {node-restriction.kubernetes.io/pool: signing}}
    taints: ["dedicated=signing:NoExecute"]
    serviceAccounts: [release/signer]

# Exempt findings stay in the reports, marked, with their reason.
exemptions:
  - rules: [blanket-toleration, unauthorized-pod]
    namespace: monitoring
    kind: DaemonSet
    name: node-exporter
    reason: Collects host metrics on every node

  - rules: [unauthorized-pod, unauthorized-toleration]
    namespace: analytics
    kind: Deployment
    name: fraud-export
    pools: [payments]
    reason: Temporary, until the export moves behind the ledger's API
    expires: 2026-09-30 # the last day on which it holds, UTC

rules:
  untolerated-taint: {severity: low} # or {enabled: false}

# Exempts DaemonSet pods and static pods in kube-system, and nothing else there.
systemExemption: true
