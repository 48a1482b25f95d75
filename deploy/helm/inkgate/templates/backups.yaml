{{- $values := .Values.backups }}
{{- if or $values.enabled .Values.restore.backup }}
{{- $claims := dict "backups" $values.claim "erasures" $values.erasuresClaim }}
{{- $list := "/var/lib/erasures/erasures.jsonl" }}
{{- $once := dict "restartPolicy" "Never" }}
{{- if .Values.restore.backup }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "inkgate.metadata" (list . "restore") | nindent 2 }}
spec:
  backoffLimit: 0
  template:
    {{- include "inkgate.pod" (dict "root" . "part" "restore" "values" .Values.restore "claims" $claims "spec" $once) | nindent 4 }}
          args: [restore, {{ printf "/var/lib/backups/%s" .Values.restore.backup | quote }}, --erasures, {{ $list }}]
{{- else }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "inkgate.metadata" (list . "backup") | nindent 2 }}
spec:
  schedule: {{ quote $values.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        {{- include "inkgate.pod" (dict "root" . "part" "backup" "values" $values "claims" (pick $claims "backups") "spec" $once) | nindent 8 }}
              command:
                - sh
                - -ec
                - |
                  cd /var/lib/backups
                  inkgate backup "`date -u +%Y-%m-%dT%H%M%SZ`.backup"
                  find . -maxdepth 1 -name '*Z.backup' -mmin +{{ mul $values.keepDays 1440 }} -delete
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "inkgate.metadata" (list . "erasures") | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "inkgate.selector" (list . "erasures") | nindent 6 }}
  template:
    {{- include "inkgate.pod" (dict "root" . "part" "erasures" "values" $values "claims" (pick $claims "erasures") "spec" (dict "terminationGracePeriodSeconds" 5)) | nindent 4 }}
          args: [erasures, {{ $list }}, --follow]
{{- end }}
{{- end }}
