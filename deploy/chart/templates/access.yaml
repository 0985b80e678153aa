{{- $role := printf "%s-%s" .Release.Namespace (include "taint-auditor.name" .) -}}
{{- $verbs := ternary "[list, watch]" "[list]" (eq (.Values.mode | default "") "watch") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "taint-auditor.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role | quote }}
  labels:
    {{- include "taint-auditor.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, replicationcontrollers, serviceaccounts]
    verbs: {{ $verbs }}
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: {{ $verbs }}
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: {{ $verbs }}
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: {{ $verbs }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: {{ $verbs }}
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: {{ $verbs }}
  - apiGroups: [cloud.google.com]
    resources: [computeclasses]
    verbs: {{ $verbs }}
  - apiGroups: [machine.openshift.io]
    resources: [machinesets]
    verbs: {{ $verbs }}
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: {{ $verbs }}
  {{- if .Values.publish }}
  - apiGroups: [openreports.io]
    resources: [reports, clusterreports]
    verbs: [list, create, update, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role | quote }}
  labels:
    {{- include "taint-auditor.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "taint-auditor.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
