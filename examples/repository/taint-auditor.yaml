version: 1

pools:
  - name: payments
    nodeSelector: {matchLabels: {node-restriction.kubernetes.io/pool: payments}}
    taints: ["dedicated=payments:NoSchedule"]
    namespaces: [payments]
