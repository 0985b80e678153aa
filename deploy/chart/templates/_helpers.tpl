{{- define "taint-auditor.name" -}}
{{- .Release.Name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* The admission policies' managed-by label must not be used here: pruning goes by it. */}}
{{- define "taint-auditor.labels" -}}
app.kubernetes.io/name: taint-auditor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "taint-auditor.metadata" -}}
name: {{ include "taint-auditor.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "taint-auditor.labels" . | nindent 2 }}
{{- end -}}
