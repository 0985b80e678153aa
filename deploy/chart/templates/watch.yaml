{{- if eq (.Values.mode | default "") "watch" -}}
{{- $watch := .Values.watch | default dict -}}
{{- $component := dict "app.kubernetes.io/component" "watch" -}}
{{- $selector := merge (deepCopy $component) (include "taint-auditor.labels" . | fromYaml) -}}
{{- $interval := printf "--interval=%s" (include "taint-auditor.text" ($watch.intervalMinutes | default 60)) -}}
{{- $replicas := $watch.replicas | default 1 | int -}}
{{- if and (gt $replicas 1) (not .Values.reports.url) -}}
{{- fail "watch.replicas above 1 needs reports.url, since a volume keeps both pods on one node" -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "taint-auditor.metadata" . | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  {{- if .Values.reports.url }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  {{- else }}
  strategy: {type: Recreate} # one node has the volume at a time, and the new pod resumes
  {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      {{- include "taint-auditor.podMetadata" (list . $component) | nindent 6 }}
    spec:
      terminationGracePeriodSeconds: 60
      {{- include "taint-auditor.auditor" (list . (list $interval "--listen=:9090" "--page-port=8080")) | nindent 6 }}
---
# Metrics only. The page listens on the pod's loopback, for `kubectl port-forward`.
apiVersion: v1
kind: Service
metadata:
  {{- include "taint-auditor.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a watch that is not covered must still be scraped
  selector: {{ toJson $selector }}
  ports: [{name: metrics, port: 9090, targetPort: metrics}]
{{- end }}
