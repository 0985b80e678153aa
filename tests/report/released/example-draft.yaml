# Drafted by `taint-auditor init`. It describes what is, which may not be what should be: check each
# line marked REVIEW.
version: 1

pools:
  # 1 node.
  - name: control-plane
    nodeSelector: {matchLabels: {node-role.kubernetes.io/control-plane: ''}}
    taints: ['node-role.kubernetes.io/control-plane:NoSchedule']
    namespaces: [kube-system]
  # 1 node.
  # REVIEW: these have the taint but not the label: gpu-2
  # REVIEW: not authorized, since they are here by a blanket toleration or by none: Deployment shop/
  # cart
  - name: gpu
    nodeSelector: {matchLabels: {accelerator: nvidia}}
    taints: ['nvidia.com/gpu:NoSchedule']
    namespaces: [ml]
  # 4 nodes.
  # REVIEW: 1 of 4 nodes with this label lack the taint: payments-4
  # REVIEW: not authorized, since they are here by a blanket toleration or by none: Deployment shop/
  # storefront, Pod shop/debug-shell
  - name: payments
    nodeSelector: {matchLabels: {node-restriction.kubernetes.io/pool: payments}}
    taints: ['dedicated=payments:NoSchedule']
    namespaces: [analytics, payments]

# Node agents. Those in kube-system are exempt already, through systemExemption.
exemptions:
  - rules: [blanket-toleration, unauthorized-pod]
    namespace: monitoring
    kind: DaemonSet
    name: node-exporter
    serviceAccount: default
    pools: [control-plane, gpu, payments]
    reason: 'REVIEW: a node agent that was there when this config was drafted'
