{{- if .Values.topics.create }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "inkgate.metadata" (list . "topics") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "inkgate.pod" (dict "root" . "part" "topics" "values" .Values.topics "spec" (dict "restartPolicy" "Never")) | nindent 4 }}
          args: [topics, create]
{{- end }}
