{{- if not (or .Values.reports.url (eq (.Values.mode | default "") "watch")) -}}
{{- $component := dict "app.kubernetes.io/component" "reader" -}}
# Scaled up for a moment, to copy a report from the volume. It has no port and no token.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ printf "%s-reader" (include "taint-auditor.name" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "taint-auditor.labels" . | nindent 4 }}
spec:
  replicas: 0
  selector:
    matchLabels:
      {{- include "taint-auditor.labels" . | nindent 6 }}
      {{- toYaml $component | nindent 6 }}
  template:
    metadata:
      {{- include "taint-auditor.podMetadata" (list . $component) | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      {{- include "taint-auditor.podSpec" . | nindent 6 }}
      containers:
        - name: reader
          image: {{ include "taint-auditor.image" . }}
          command: [sleep, infinity]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          {{- include "taint-auditor.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: reports, mountPath: /reports, readOnly: true}
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: {{ include "taint-auditor.claim" . }}}
{{- end }}
