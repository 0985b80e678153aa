apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "taint-auditor.metadata" . | nindent 2 }}
{{- with .Values.config }}
data:
  {{- ternary . (toYaml .) (kindIs "string" .) | dict "taint-auditor.yaml" | toYaml | nindent 2 }}
{{- end }}
