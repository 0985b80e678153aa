# A small shop, as `kubectl get nodes,pods -A -o yaml` shows it, less the fields that no rule reads.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: control-1
    labels: {kubernetes.io/hostname: control-1, node-role.kubernetes.io/control-plane: ''}
  spec:
    taints:
    - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-1
    labels: {kubernetes.io/hostname: general-1}
  spec: {}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-2
    labels: {kubernetes.io/hostname: general-2}
  spec: {}
- apiVersion: v1
  kind: Node
  metadata:
    name: payments-1
    labels: {kubernetes.io/hostname: payments-1, node-restriction.kubernetes.io/pool: payments}
  spec:
    taints:
    - {key: dedicated, value: payments, effect: NoSchedule}
- apiVersion: v1
  kind: Node
  metadata:
    name: payments-2
    labels: {kubernetes.io/hostname: payments-2, node-restriction.kubernetes.io/pool: payments}
  spec:
    taints:
    - {key: dedicated, value: payments, effect: NoSchedule}
- apiVersion: v1
  kind: Node
  metadata:
    name: payments-3
    labels: {kubernetes.io/hostname: payments-3, node-restriction.kubernetes.io/pool: payments}
  spec:
    taints:
    - {key: dedicated, value: payments, effect: NoSchedule}
# Replaced last week, from a template without the taint.
- apiVersion: v1
  kind: Node
  metadata:
    name: payments-4
    labels: {kubernetes.io/hostname: payments-4, node-restriction.kubernetes.io/pool: payments}
  spec: {}
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-1
    labels: {kubernetes.io/hostname: gpu-1, accelerator: nvidia}
  spec:
    taints:
    - {key: nvidia.com/gpu, effect: NoSchedule}
# Lost its label in an upgrade.
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-2
    labels: {kubernetes.io/hostname: gpu-2}
  spec:
    taints:
    - {key: nvidia.com/gpu, effect: NoSchedule}
# Set up by the book.
- apiVersion: v1
  kind: Pod
  metadata:
    name: ledger-0
    namespace: payments
    labels: {app: ledger, pci: in-scope, team: payments}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: ledger, controller: true}]
  spec:
    containers: [{name: ledger, image: 'registry.example/ledger:1.4'}]
    nodeName: payments-1
    nodeSelector: {node-restriction.kubernetes.io/pool: payments}
    tolerations:
    - {key: dedicated, value: payments, effect: NoSchedule}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: ledger-1
    namespace: payments
    labels: {app: ledger, pci: in-scope, team: payments}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: ledger, controller: true}]
  spec:
    containers: [{name: ledger, image: 'registry.example/ledger:1.4'}]
    nodeName: payments-2
    nodeSelector: {node-restriction.kubernetes.io/pool: payments}
    tolerations:
    - {key: dedicated, value: payments, effect: NoSchedule}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: ledger-2
    namespace: payments
    labels: {app: ledger, pci: in-scope, team: payments}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: ledger, controller: true}]
  spec:
    containers: [{name: ledger, image: 'registry.example/ledger:1.4'}]
    nodeName: payments-3
    nodeSelector: {node-restriction.kubernetes.io/pool: payments}
    tolerations:
    - {key: dedicated, value: payments, effect: NoSchedule}
  status: {phase: Running}
# Has the toleration and no nodeSelector: a toleration permits, and does not attract.
- apiVersion: v1
  kind: Pod
  metadata:
    name: tokenizer-xfk22xcxxq-ckcwg
    namespace: payments
    labels: {app: tokenizer, pci: in-scope, team: payments, pod-template-hash: xfk22xcxxq}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: tokenizer-xfk22xcxxq, controller: true}]
  spec:
    containers: [{name: tokenizer, image: 'registry.example/tokenizer:1.4'}]
    nodeName: payments-1
    tolerations:
    - {key: dedicated, value: payments, effect: NoSchedule}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: tokenizer-xfk22xcxxq-mrgwf
    namespace: payments
    labels: {app: tokenizer, pci: in-scope, team: payments, pod-template-hash: xfk22xcxxq}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: tokenizer-xfk22xcxxq, controller: true}]
  spec:
    containers: [{name: tokenizer, image: 'registry.example/tokenizer:1.4'}]
    nodeName: general-2
    tolerations:
    - {key: dedicated, value: payments, effect: NoSchedule}
  status: {phase: Running}
# A typo keeps it out.
- apiVersion: v1
  kind: Pod
  metadata:
    name: settlement-xmw94hfxx2-jpfw5
    namespace: payments
    labels: {app: settlement, pci: in-scope, team: payments, pod-template-hash: xmw94hfxx2}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: settlement-xmw94hfxx2, controller: true}]
  spec:
    containers: [{name: settlement, image: 'registry.example/settlement:1.4'}]
    nodeSelector: {node-restriction.kubernetes.io/pool: payments}
    tolerations:
    - {key: dedicated, value: paymnets, effect: NoSchedule}
  status: {phase: Pending}
# Copied the toleration.
- apiVersion: v1
  kind: Pod
  metadata:
    name: fraud-export-dxczjt4wr7-nsxsp
    namespace: analytics
    labels: {app: fraud-export, pod-template-hash: dxczjt4wr7}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: fraud-export-dxczjt4wr7, controller: true}]
  spec:
    containers: [{name: fraud-export, image: 'registry.example/fraud-export:1.4'}]
    nodeName: payments-2
    tolerations:
    - {key: dedicated, value: payments, effect: NoSchedule}
  status: {phase: Running}
# Tolerates everything.
- apiVersion: v1
  kind: Pod
  metadata:
    name: cart-mk8h57kdxm-vtn6s
    namespace: shop
    labels: {app: cart, pod-template-hash: mk8h57kdxm}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cart-mk8h57kdxm, controller: true}]
  spec:
    containers: [{name: cart, image: 'registry.example/cart:1.4'}]
    nodeName: general-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: cart-mk8h57kdxm-mzdfv
    namespace: shop
    labels: {app: cart, pod-template-hash: mk8h57kdxm}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cart-mk8h57kdxm, controller: true}]
  spec:
    containers: [{name: cart, image: 'registry.example/cart:1.4'}]
    nodeName: gpu-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
# Landed on the untainted node.
- apiVersion: v1
  kind: Pod
  metadata:
    name: storefront-rh7ngtrc4d-7wx89
    namespace: shop
    labels: {app: storefront, pod-template-hash: rh7ngtrc4d}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: storefront-rh7ngtrc4d, controller: true}]
  spec:
    containers: [{name: storefront, image: 'registry.example/storefront:1.4'}]
    nodeName: general-1
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: storefront-rh7ngtrc4d-nn5pz
    namespace: shop
    labels: {app: storefront, pod-template-hash: rh7ngtrc4d}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: storefront-rh7ngtrc4d, controller: true}]
  spec:
    containers: [{name: storefront, image: 'registry.example/storefront:1.4'}]
    nodeName: general-2
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: storefront-rh7ngtrc4d-tx8sd
    namespace: shop
    labels: {app: storefront, pod-template-hash: rh7ngtrc4d}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: storefront-rh7ngtrc4d, controller: true}]
  spec:
    containers: [{name: storefront, image: 'registry.example/storefront:1.4'}]
    nodeName: payments-4
  status: {phase: Running}
# Was given a nodeName.
- apiVersion: v1
  kind: Pod
  metadata:
    name: debug-shell
    namespace: shop
    labels: {app: debug-shell}
  spec:
    containers: [{name: debug-shell, image: 'registry.example/debug-shell:1.4'}]
    nodeName: payments-2
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: trainer-sm5q4pbsph-zftcj
    namespace: ml
    labels: {app: trainer, workload: training, pod-template-hash: sm5q4pbsph}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: trainer-sm5q4pbsph, controller: true}]
  spec:
    containers: [{name: trainer, image: 'registry.example/trainer:1.4'}]
    nodeName: gpu-1
    nodeSelector: {accelerator: nvidia}
    tolerations:
    - {key: nvidia.com/gpu, operator: Exists}
  status: {phase: Running}
# Was there before the taint.
- apiVersion: v1
  kind: Pod
  metadata:
    name: thumbnails-7mg6kqqtdh-sqwlg
    namespace: shop
    labels: {app: thumbnails, pod-template-hash: 7mg6kqqtdh}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: thumbnails-7mg6kqqtdh, controller: true}]
  spec:
    containers: [{name: thumbnails, image: 'registry.example/thumbnails:1.4'}]
    nodeName: gpu-2
  status: {phase: Running}
# Node agents.
- apiVersion: v1
  kind: Pod
  metadata:
    name: kube-proxy-4kbt9
    namespace: kube-system
    labels: {app: kube-proxy}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
  spec:
    containers: [{name: kube-proxy, image: 'registry.example/kube-proxy:1.4'}]
    nodeName: control-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: kube-proxy-grwpz
    namespace: kube-system
    labels: {app: kube-proxy}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
  spec:
    containers: [{name: kube-proxy, image: 'registry.example/kube-proxy:1.4'}]
    nodeName: general-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: kube-proxy-z246c
    namespace: kube-system
    labels: {app: kube-proxy}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
  spec:
    containers: [{name: kube-proxy, image: 'registry.example/kube-proxy:1.4'}]
    nodeName: general-2
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: kube-proxy-qqqqf
    namespace: kube-system
    labels: {app: kube-proxy}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
  spec:
    containers: [{name: kube-proxy, image: 'registry.example/kube-proxy:1.4'}]
    nodeName: payments-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: kube-proxy-djshf
    namespace: kube-system
    labels: {app: kube-proxy}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
  spec:
    containers: [{name: kube-proxy, image: 'registry.example/kube-proxy:1.4'}]
    nodeName: payments-2
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: kube-proxy-xgwfp
    namespace: kube-system
    labels: {app: kube-proxy}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
  spec:
    containers: [{name: kube-proxy, image: 'registry.example/kube-proxy:1.4'}]
    nodeName: payments-3
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: kube-proxy-qg2lp
    namespace: kube-system
    labels: {app: kube-proxy}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
  spec:
    containers: [{name: kube-proxy, image: 'registry.example/kube-proxy:1.4'}]
    nodeName: payments-4
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: kube-proxy-tsttm
    namespace: kube-system
    labels: {app: kube-proxy}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
  spec:
    containers: [{name: kube-proxy, image: 'registry.example/kube-proxy:1.4'}]
    nodeName: gpu-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: kube-proxy-6lt95
    namespace: kube-system
    labels: {app: kube-proxy}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kube-proxy, controller: true}]
  spec:
    containers: [{name: kube-proxy, image: 'registry.example/kube-proxy:1.4'}]
    nodeName: gpu-2
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: node-exporter-5lvph
    namespace: monitoring
    labels: {app: node-exporter}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, controller: true}]
  spec:
    containers: [{name: node-exporter, image: 'registry.example/node-exporter:1.4'}]
    nodeName: control-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: node-exporter-7vn2k
    namespace: monitoring
    labels: {app: node-exporter}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, controller: true}]
  spec:
    containers: [{name: node-exporter, image: 'registry.example/node-exporter:1.4'}]
    nodeName: general-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: node-exporter-8k9q6
    namespace: monitoring
    labels: {app: node-exporter}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, controller: true}]
  spec:
    containers: [{name: node-exporter, image: 'registry.example/node-exporter:1.4'}]
    nodeName: general-2
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: node-exporter-p6bb8
    namespace: monitoring
    labels: {app: node-exporter}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, controller: true}]
  spec:
    containers: [{name: node-exporter, image: 'registry.example/node-exporter:1.4'}]
    nodeName: payments-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: node-exporter-zps86
    namespace: monitoring
    labels: {app: node-exporter}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, controller: true}]
  spec:
    containers: [{name: node-exporter, image: 'registry.example/node-exporter:1.4'}]
    nodeName: payments-2
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: node-exporter-ktjnj
    namespace: monitoring
    labels: {app: node-exporter}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, controller: true}]
  spec:
    containers: [{name: node-exporter, image: 'registry.example/node-exporter:1.4'}]
    nodeName: payments-3
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: node-exporter-t2p82
    namespace: monitoring
    labels: {app: node-exporter}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, controller: true}]
  spec:
    containers: [{name: node-exporter, image: 'registry.example/node-exporter:1.4'}]
    nodeName: payments-4
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: node-exporter-857jt
    namespace: monitoring
    labels: {app: node-exporter}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, controller: true}]
  spec:
    containers: [{name: node-exporter, image: 'registry.example/node-exporter:1.4'}]
    nodeName: gpu-1
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: node-exporter-d86qs
    namespace: monitoring
    labels: {app: node-exporter}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-exporter, controller: true}]
  spec:
    containers: [{name: node-exporter, image: 'registry.example/node-exporter:1.4'}]
    nodeName: gpu-2
    tolerations:
    - {operator: Exists}
  status: {phase: Running}
kind: List
