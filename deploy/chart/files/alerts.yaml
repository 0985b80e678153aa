# A copy of deploy/alerts.yaml.
# Example Prometheus alerts. Scrape a Pushgateway with `honor_labels: true`.
groups:
  - name: taint-auditor
    rules:
      - alert: RestrictedPoolViolated
        expr: sum by (cluster, rule, pool) (taint_auditor_open_findings{severity=~"critical|high"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: {{ $value }} open findings of {{ $labels.rule }}"
      - alert: RestrictedPoolNotClean
        expr: taint_auditor_pool_verdict{verdict!~"clean|isolated"} == 1
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: pool {{ $labels.pool }} is {{ $labels.verdict }}"
      - alert: RestrictedPoolLostClaim
        expr: >-
          taint_auditor_pool_claim{state="unproven"} == 1
          and ignoring (state) max_over_time(taint_auditor_pool_claim{state="holds"}[7d]) == 1
          and on (cluster, pool) taint_auditor_pool_verdict{verdict="clean"} == 1
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: {{ $labels.claim }} of pool {{ $labels.pool }} is no longer proven"
      - alert: RestrictedPoolBreached
        expr: taint_auditor_pool_verdict{verdict="breached"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: an unauthorized pod is in pool {{ $labels.pool }}"
      - alert: TaintAuditNewFindings
        expr: sum by (cluster) (taint_auditor_new_findings{severity!="low"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: {{ $value }} new findings since the scan before"
      - alert: RestrictedPoolLostEnforcement
        expr: >-
          taint_auditor_pool_enforcement{enforcement="deny"} == 0
          and max_over_time(taint_auditor_pool_enforcement{enforcement="deny"}[7d]) == 1
          unless on (cluster) taint_auditor_scan_complete == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: the policies no longer guard pool {{ $labels.pool }}"
      - alert: TaintAuditIncomplete
        expr: taint_auditor_scan_complete == 0
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the last scans were incomplete"
      - alert: TaintAuditOverdue
        expr: >-
          time() - taint_auditor_last_success_timestamp_seconds > 4 * 3600
          or absent(taint_auditor_last_success_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No complete scan in the last four hours
  - name: taint-auditor-watch
    rules:
      - alert: RestrictedPoolVisited # also by a pod that left before any scrape
        expr: sum by (cluster, pool) (increase(taint_auditor_watch_breaches_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: an unauthorized pod was seen in pool {{ $labels.pool }}"
      - alert: TaintWatchNoLongerCovered # also if the watch is gone, for a day
        expr: time() - max by (cluster) (max_over_time(taint_auditor_watch_covered_timestamp_seconds[1d])) > 600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: no watch has covered the cluster for ten minutes"
      - alert: TaintWatchHadGap
        expr: min by (cluster) (increase(taint_auditor_watch_gaps_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the watch may have missed changes, so its period has a gap"
      - alert: TaintWatchConfigRefused
        expr: taint_auditor_watch_config_refused == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the config is bad, and the watch still uses the one before"
      - alert: TaintWatchCannotNotify
        expr: taint_auditor_watch_notify_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the webhook does not take the watch's posts"
