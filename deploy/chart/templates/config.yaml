{{- $config := .Values.config | default "version: 1" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "taint-auditor.metadata" . | nindent 2 }}
data:
  {{- ternary $config (toYaml $config) (kindIs "string" $config) | dict "taint-auditor.yaml" | toYaml | nindent 2 }}
