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

{{/* Helm reads a number as a float, which toString would give an exponent. */}}
{{- define "taint-auditor.text" -}}
{{- ternary . (toJson .) (kindIs "string" .) -}}
{{- end -}}

{{- define "taint-auditor.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | include "taint-auditor.text") | quote -}}
{{- end -}}

{{- define "taint-auditor.claim" -}}
{{- .Values.reports.volume.existingClaim | default (include "taint-auditor.name" .) | quote -}}
{{- end -}}

{{/* Takes the context, and the labels that only this pod has. */}}
{{- define "taint-auditor.podMetadata" -}}
{{- $root := first . -}}
{{- $own := merge (deepCopy (last .)) (include "taint-auditor.labels" $root | fromYaml) -}}
labels:
  {{- range $key, $value := merge $own ($root.Values.podLabels | default dict) }}
  {{ $key | quote }}: {{ include "taint-auditor.text" $value | quote }}
  {{- end }}
{{- with $root.Values.podAnnotations }}
annotations:
  {{- range $key, $value := . }}
  {{ $key | quote }}: {{ include "taint-auditor.text" $value | quote }}
  {{- end }}
{{- end }}
{{- end -}}

{{/*
One node has the volume at a time, so a pod that needs it goes where another such pod is. The first
may go anywhere, since it matches the term itself.
*/}}
{{- define "taint-auditor.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- if not .Values.reports.url -}}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "taint-auditor.labels" . | fromYaml)) -}}
{{- $pods := $affinity.podAffinity | default dict -}}
{{- $key := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- $_ := set $affinity "podAffinity" (set $pods $key (append (get $pods $key | default list) $term)) -}}
{{- end -}}
{{- toJson $affinity -}}
{{- end -}}

{{/* What all the pods share. OpenShift gives each namespace its own ids. */}}
{{- define "taint-auditor.podSpec" -}}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- if not (or .Values.openshift (.Capabilities.APIVersions.Has "security.openshift.io/v1")) -}}
{{- $security = merge $security (dict "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532) -}}
{{- end -}}
{{- range $key, $value := .Values.podSecurityContext -}}
{{- $security = ternary (omit $security $key) (set (deepCopy $security) $key $value) (kindIs "invalid" $value) -}}
{{- end -}}
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with include "taint-auditor.affinity" . | fromJson }}
affinity: {{ toJson . }}
{{- end }}
securityContext: {{ toJson $security }}
{{- end -}}

{{- define "taint-auditor.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}
