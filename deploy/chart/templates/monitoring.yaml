{{- $monitoring := .Values.monitoring | default dict -}}
{{- $labels := dict -}}
{{- range $key, $value := $monitoring.labels -}}
{{- $_ := set $labels $key (include "taint-auditor.text" $value) -}}
{{- end -}}
{{- $own := include "taint-auditor.labels" . | fromYaml -}}
{{- $metadata := dict "name" (include "taint-auditor.name" .) "namespace" .Release.Namespace "labels" (merge (deepCopy $own) $labels) -}}
{{- if $monitoring.serviceMonitor }}
{{- if ne (.Values.mode | default "") "watch" }}
{{- fail "monitoring.serviceMonitor needs mode: watch. For a CronJob, set pushgateway" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    matchLabels: {{ toJson $own }}
  endpoints:
    - {port: metrics, honorLabels: true} # a finding's namespace is not the pod's
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec:
  {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ merge (dict "name" (printf "%s-dashboard" $metadata.name) "labels" (dict "grafana_dashboard" "1")) $metadata | toJson }}
data:
  taint-auditor.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
