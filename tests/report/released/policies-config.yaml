version: 1
pools:
  - name: pci
    nodeSelector: {matchLabels: {node-type: restricted}}
    taints: ["allow-labeled-pods=only:NoSchedule"]
    podSelector: {matchLabels: {pod-type: authorized}}
