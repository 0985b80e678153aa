# deploy/chart, with its defaults.
---
# Source: taint-auditor/templates/access.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "taint-auditor"
  namespace: "taint-auditor"
  labels:
    app.kubernetes.io/name: taint-auditor
    app.kubernetes.io/instance: "taint-auditor"
---
# Source: taint-auditor/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: "taint-auditor"
  namespace: "taint-auditor"
  labels:
    app.kubernetes.io/name: taint-auditor
    app.kubernetes.io/instance: "taint-auditor"
---
# Source: taint-auditor/templates/volume.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: "taint-auditor"
  namespace: "taint-auditor"
  labels:
    app.kubernetes.io/name: taint-auditor
    app.kubernetes.io/instance: "taint-auditor"
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
---
# Source: taint-auditor/templates/access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "taint-auditor-taint-auditor"
  labels:
    app.kubernetes.io/name: taint-auditor
    app.kubernetes.io/instance: "taint-auditor"
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, replicationcontrollers, serviceaccounts]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list]
  - apiGroups: [cloud.google.com]
    resources: [computeclasses]
    verbs: [list]
  - apiGroups: [machine.openshift.io]
    resources: [machinesets]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [list]
---
# Source: taint-auditor/templates/access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "taint-auditor-taint-auditor"
  labels:
    app.kubernetes.io/name: taint-auditor
    app.kubernetes.io/instance: "taint-auditor"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "taint-auditor-taint-auditor"
subjects:
  - kind: ServiceAccount
    name: "taint-auditor"
    namespace: "taint-auditor"
---
# Source: taint-auditor/templates/reader.yaml
# Scaled up for a moment, to copy a report from the volume. It has no port and no token.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "taint-auditor-reader"
  namespace: "taint-auditor"
  labels:
    app.kubernetes.io/name: taint-auditor
    app.kubernetes.io/instance: "taint-auditor"
spec:
  replicas: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: taint-auditor
      app.kubernetes.io/instance: "taint-auditor"
      app.kubernetes.io/component: reader
  template:
    metadata:
      labels:
        "app.kubernetes.io/component": "reader"
        "app.kubernetes.io/instance": "taint-auditor"
        "app.kubernetes.io/name": "taint-auditor"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      enableServiceLinks: false
      affinity: {"podAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":[{"labelSelector":{"matchLabels":{"app.kubernetes.io/instance":"taint-auditor","app.kubernetes.io/name":"taint-auditor"}},"topologyKey":"kubernetes.io/hostname"}]}}
      securityContext: {"fsGroup":65532,"runAsGroup":65532,"runAsNonRoot":true,"runAsUser":65532,"seccompProfile":{"type":"RuntimeDefault"}}
      containers:
        - name: reader
          image: "registry.example/taint-auditor:0.1.0"
          command: [sleep, infinity]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: reports, mountPath: /reports, readOnly: true}
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: "taint-auditor"}
---
# Source: taint-auditor/templates/cronjob.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: "taint-auditor"
  namespace: "taint-auditor"
  labels:
    app.kubernetes.io/name: taint-auditor
    app.kubernetes.io/instance: "taint-auditor"
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      activeDeadlineSeconds: 900
      backoffLimit: 0
      template:
        metadata:
          labels:
            "app.kubernetes.io/instance": "taint-auditor"
            "app.kubernetes.io/name": "taint-auditor"
        spec:
          restartPolicy: Never
          serviceAccountName: "taint-auditor"
          enableServiceLinks: false
          affinity: {"podAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":[{"labelSelector":{"matchLabels":{"app.kubernetes.io/instance":"taint-auditor","app.kubernetes.io/name":"taint-auditor"}},"topologyKey":"kubernetes.io/hostname"}]}}
          securityContext: {"fsGroup":65532,"runAsGroup":65532,"runAsNonRoot":true,"runAsUser":65532,"seccompProfile":{"type":"RuntimeDefault"}}
          containers:
            - name: scan
              image: "registry.example/taint-auditor:0.1.0"
              workingDir: /etc/taint-auditor
              command: [taint-auditor, scan]
              args:
                - "--engine=opa"
                - "--fail-on=never"
                - "--cluster-name=cluster"
                - "--output-dir=/reports/cluster"
                - "--history=48"
                - "--record-days=400"
              resources:
                limits:
                  memory: 1Gi
                requests:
                  cpu: 250m
                  memory: 256Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts:
                - {name: config, mountPath: /etc/taint-auditor, readOnly: true}
                - {name: reports, mountPath: /reports}
          volumes:
            - name: config
              configMap: {name: "taint-auditor"}
            - name: reports
              persistentVolumeClaim: {claimName: "taint-auditor"}
