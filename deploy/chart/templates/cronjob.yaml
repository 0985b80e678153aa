{{- $name := include "taint-auditor.name" . -}}
{{- $root := .Values.reports.url | default "/reports" | trimSuffix "/" -}}
{{- $cluster := include "taint-auditor.text" .Values.clusterName -}}
{{- $signing := .Values.signing | default dict -}}
{{- $notify := .Values.notify | default dict -}}
{{- if not (regexMatch "^[A-Za-z0-9][-A-Za-z0-9_.]*$" $cluster) -}}
{{- fail "clusterName becomes a folder's name: use letters, digits, '-', '_' and '.'" -}}
{{- end -}}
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
          serviceAccountName: {{ $name | quote }}
          {{- include "taint-auditor.podSpec" . | nindent 10 }}
          containers:
            - name: scan
              image: {{ include "taint-auditor.image" . }}
              workingDir: /etc/taint-auditor
              command: [taint-auditor, scan]
              args:
                {{- if .Values.config }}
                - --config=taint-auditor.yaml
                {{- end }}
                - --engine=opa
                - --fail-on=never # findings do not fail the Job; an incomplete scan does
                - --cluster-name={{ $cluster }}
                - {{ printf "--output-dir=%s/%s" $root $cluster | quote }}
                - --history={{ .Values.reports.history | int }}
                - --record-days={{ .Values.reports.recordDays | default 400 | int }}
                {{- if $signing.secretName }}
                - --sign-key=/etc/taint-auditor-signing/key.pem
                {{- end }}
                {{- if .Values.customRules }}
                - --policy=/etc/taint-auditor-rules
                {{- end }}
                {{- if .Values.publish }}
                - --publish
                {{- end }}
                {{- with .Values.pushgateway }}
                - {{ printf "--pushgateway=%s" . | quote }}
                {{- end }}
                {{- range .Values.extraArgs }}
                - {{ . | quote }}
                {{- end }}
              {{- with $notify.secretName }}
              env:
                - name: TAINT_AUDITOR_NOTIFY
                  valueFrom:
                    secretKeyRef: {name: {{ . | quote }}, key: {{ $notify.key | default "url" | quote }}}
              {{- end }}
              {{- with .Values.reports.secretName }}
              envFrom:
                - secretRef: {name: {{ . | quote }}}
              {{- end }}
              resources:
                {{- toYaml .Values.resources | nindent 16 }}
              {{- include "taint-auditor.containerSecurity" . | nindent 14 }}
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts:
                - {name: config, mountPath: /etc/taint-auditor, readOnly: true}
                {{- if $signing.secretName }}
                - {name: signing, mountPath: /etc/taint-auditor-signing, readOnly: true}
                {{- end }}
                {{- if .Values.customRules }}
                - {name: rules, mountPath: /etc/taint-auditor-rules, readOnly: true}
                {{- end }}
                {{- if not .Values.reports.url }}
                - {name: reports, mountPath: /reports}
                {{- end }}
          volumes:
            - name: config
              configMap: {name: {{ $name | quote }}}
            {{- if .Values.customRules }}
            - name: rules
              configMap: {name: {{ printf "%s-rules" $name | quote }}}
            {{- end }}
            {{- with $signing.secretName }}
            - name: signing
              secret:
                secretName: {{ . | quote }}
                defaultMode: 0440
                items: [{key: {{ $signing.key | default "key.pem" | quote }}, path: key.pem}]
            {{- end }}
            {{- if not .Values.reports.url }}
            - name: reports
              persistentVolumeClaim: {claimName: {{ include "taint-auditor.claim" . }}}
            {{- end }}
