apiVersion: apps/v1
kind: Deployment
metadata:
  name: fraud-scorer
  namespace: payments
spec:
  selector:
    matchLabels: {app: fraud-scorer}
  template:
    metadata:
      labels: {app: fraud-scorer, pci: in-scope}
    spec:
      nodeSelector:
        node-restriction.kubernetes.io/pool: payments
      tolerations:
        - {key: dedicated, operator: Exits}
      containers:
        - {name: scorer, image: "registry.example/fraud-scorer:0.9.1"}
