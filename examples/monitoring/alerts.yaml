# Prometheus rules for Ferrule. List this file under rule_files, and set the thresholds to suit your load.
groups:
  - name: ferrule
    rules:
      - alert: FerruleTaskFailed
        expr: ferrule_task_state{state="FAILED"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} has failed. Its status has the cause."
      - alert: FerruleTaskWaiting
        expr: ferrule_task_state{state="UNASSIGNED"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} waits for a plugin that {{ $labels.instance }} lacks."
      - alert: FerruleTaskStalled
        expr: ferrule_task_stalled_seconds > 0
        labels: {severity: critical}
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} has work and has made no progress for {{ $value | humanizeDuration }}. Its status has the reason."
      - alert: FerruleRecordsSkipped
        expr: increase(ferrule_task_records_skipped_total[1h]) > 0 or (ferrule_task_records_skipped_total > 0 unless ferrule_task_records_skipped_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: "Kafka has deleted records before {{ $labels.connector }} read them. Its status says which."
      - alert: FerruleOutage
        expr: ferrule_task_outage_seconds > 120
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} has been retrying for {{ $value | humanizeDuration }}. Nothing is lost, and nothing flows."
      - alert: FerruleWorkerNotReady
        expr: ferrule_worker_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is out of its group, and runs no task."
      - alert: FerruleTaskRestarting
        expr: increase(ferrule_task_restarts_total[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} keeps restarting."
      - alert: FerruleLagging
        expr: sum by (cluster, connector) (ferrule_task_lag_records) > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} is {{ $value | humanize }} records behind."
      - alert: FerruleCommitsFailing
        expr: increase(ferrule_task_commit_failures_total[5m]) > 0 unless increase(ferrule_task_commits_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} cannot commit, so a restart would repeat records."
      - alert: FerruleRecordsFailing
        expr: sum by (cluster, connector) (increase(ferrule_task_record_errors_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.connector }} fail. See its last error, or its dead letters."
      - alert: FerrulePluginTurnedDown
        expr: increase(ferrule_plugin_reloads_total{result=~"refused|rolled_back|held"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A new build of {{ $labels.plugin }} does not serve {{ $labels.connector }}: {{ $labels.result }}."
      - alert: FerrulePluginFileRefused
        expr: ferrule_plugin_files_refused > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses a plugin file. /ferrule/plugins says why."
      - alert: FerruleBuildsDiffer
        expr: max by (cluster) (ferrule_cluster_plugin_disagreements) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.cluster }} run different builds of a plugin."
