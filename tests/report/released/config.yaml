version: 1
pools:
- name: one
  nodeSelector:
    matchExpressions:
    - key: example.com/gpu
      operator: NotIn
      values: ['7']
  taints:
  - {key: tier, value: bleu, effect: NoExecute}
  confine: false
  podSelector:
    matchExpressions:
    - {key: teem, operator: DoesNotExist}
  serviceAccounts: [shop/ledger]
  namespaces: [shop]
- name: two
  nodeSelector:
    matchExpressions:
    - key: tier
      operator: In
      values: ['12', '7']
  taints:
  - {key: team, value: blue, effect: NoSchedule}
  confine: true
  serviceAccounts: ['*/ledger', pci-a/*]
exemptions:
- rules: [unauthorized-pod]
  namespace: kube-system
  reason: Agreed
  name: web0-*
  pools: [one, two]
  expires: '2099-12-31'
- rules: [blanket-toleration, unauthorized-toleration, unauthorized-pod]
  namespace: kube-system
  reason: Agreed
  kind: Deployment
  name: etl2
- rules: [blanket-toleration, unauthorized-toleration, unauthorized-pod]
  namespace: pci-b
  reason: Agreed
  kind: Deployment
  name: etl4
- rules: [blanket-toleration, unauthorized-toleration, unauthorized-pod]
  namespace: pci-b
  reason: Agreed
  kind: ReplicaSet
  name: etl4-5d8f7b9c4
- rules: [blanket-toleration, unauthorized-toleration, unauthorized-pod]
  namespace: pci-a
  reason: Agreed
  kind: DaemonSet
  name: agent5
- rules: [blanket-toleration, unauthorized-toleration, unauthorized-pod]
  namespace: pci-a
  reason: Agreed
  kind: Rollout
  name: etl?
- rules: [unauthorized-pod, blanket-toleration]
  namespace: kub*
  reason: Agreed
  kind: ReplicaSet
  name: web7
- rules: [unauthorized-toleration, blanket-toleration]
  namespace: pci-b
  reason: Agreed
  name: etl8-*
- rules: [blanket-toleration, unauthorized-toleration, unauthorized-pod]
  namespace: shop
  reason: Agreed
  kind: DaemonSet
  name: web9
- rules: [unauthorized-toleration, unauthorized-pod]
  namespace: pci-a
  reason: Agreed
  kind: ReplicationController
  name: agent10
  pools: [one, two]
- rules: [unauthorized-toleration, unauthorized-pod]
  namespace: pci-b
  reason: Agreed
  kind: Pod
  name: agent14
  serviceAccount: ledger
  pools: [two, one]
  expires: '2020-01-01'
- rules: [unauthorized-toleration]
  namespace: pci-a
  reason: Agreed
  kind: Job
  name: etl15
- rules: [unauthorized-toleration, blanket-toleration]
  namespace: kube-system
  reason: Agreed
  kind: StatefulSet
  name: etl17
systemExemption: true
rules: {}
admission:
  pinning: pool
  controllers: ['system:serviceaccount:operators:manager']
