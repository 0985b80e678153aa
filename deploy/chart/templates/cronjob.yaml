{{- if ne (.Values.mode | default "") "watch" -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "taint-auditor.metadata" . | nindent 2 }}
spec:
  schedule: {{ .Values.schedule | quote }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      activeDeadlineSeconds: {{ .Values.activeDeadlineSeconds | int }}
      backoffLimit: 0
      template:
        metadata:
          {{- include "taint-auditor.podMetadata" (list . dict) | nindent 10 }}
        spec:
          restartPolicy: Never
          {{- /* Findings do not fail the Job. An incomplete scan does. */}}
          {{- include "taint-auditor.auditor" (list . (list "--fail-on=never")) | nindent 10 }}
{{- end }}
