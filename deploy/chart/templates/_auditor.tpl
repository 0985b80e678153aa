{{- define "taint-auditor.cluster" -}}
{{- $cluster := include "taint-auditor.text" .Values.clusterName -}}
{{- if not (regexMatch "^[A-Za-z0-9][-A-Za-z0-9_.]*$" $cluster) -}}
{{- fail "clusterName becomes a folder's name: use letters, digits, '-', '_' and '.'" -}}
{{- end -}}
{{- $cluster -}}
{{- end -}}

{{/* The pod that scans or watches. Takes the context, and the arguments that only it has. */}}
{{- define "taint-auditor.auditor" -}}
{{- $own := last . -}}
{{- with first . -}}
{{- $name := include "taint-auditor.name" . -}}
{{- $root := .Values.reports.url | default "/reports" | trimSuffix "/" -}}
{{- $cluster := include "taint-auditor.cluster" . -}}
{{- $signing := .Values.signing | default dict -}}
{{- $notify := .Values.notify | default dict -}}
{{- $command := ternary "watch" "scan" (eq (.Values.mode | default "") "watch") -}}
{{- $flags := concat (list (ternary "--config=taint-auditor.yaml" "" (not (empty .Values.config))) "--engine=opa") $own (list
  (printf "--cluster-name=%s" $cluster)
  (printf "--output-dir=%s/%s" $root $cluster)
  (printf "--history=%d" (.Values.reports.history | int))
  (printf "--record-days=%d" (.Values.reports.recordDays | default 400 | int))
  (ternary "--sign-key=/etc/taint-auditor-signing/key.pem" "" (not (empty $signing.secretName)))
  (ternary "--policy=/etc/taint-auditor-rules" "" (not (empty .Values.customRules)))
  (ternary "--publish" "" (not (empty .Values.publish)))
  (ternary (printf "--pushgateway=%v" .Values.pushgateway) "" (not (empty .Values.pushgateway)))) -}}
serviceAccountName: {{ $name | quote }}
{{ include "taint-auditor.podSpec" . }}
containers:
  - name: {{ $command }}
    image: {{ include "taint-auditor.image" . }}
    workingDir: /etc/taint-auditor
    command: [taint-auditor, {{ $command }}]
    args:
      {{- /* A flag takes one value, so one in extraArgs takes the place of the chart's. */}}
      {{- $extra := list }}
      {{- range .Values.extraArgs }}{{ $extra = append $extra (toString . | splitList "=" | first) }}{{ end }}
      {{- range compact $flags }}
      {{- if not (has (splitList "=" . | first) $extra) }}
      - {{ . | quote }}
      {{- end }}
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
      {{- toYaml .Values.resources | nindent 6 }}
    {{- include "taint-auditor.containerSecurity" . | nindent 4 }}
    {{- if eq $command "watch" }}
    ports: [{name: metrics, containerPort: 9090}]
    livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 10, periodSeconds: 20, failureThreshold: 6}
    readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 10}
    {{- end }}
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
{{- end -}}
{{- end -}}
