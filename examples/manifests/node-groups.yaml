apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata: {name: gpu-spot, namespace: fleet}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: {node-labels: accelerator=nvidia}
          taints:
            - {key: nvidia.com/gpu, effect: NO_SCHEDULE}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata: {name: shop-prod, namespace: fleet}
spec:
  replicas: 1
  version: v1.34.3
  kubeadmConfigSpec:
    joinConfiguration:
      nodeRegistration:
        taints:
          - {key: tier, value: core, effect: PreferNoSchedule}
