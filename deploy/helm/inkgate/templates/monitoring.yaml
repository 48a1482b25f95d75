{{- $values := .Values.monitoring }}
{{- $release := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- if $values.serviceMonitor }}
{{- range $part, $job := dict "worker" "inkgate" "gateway" "inkgate-gateway" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "inkgate.metadata" (list $ $part) | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "inkgate.selector" (list $ (printf "%s-metrics" $part)) | nindent 6 }}
  endpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ $job }}}
        - {action: replace, targetLabel: gate, replacement: {{ $release }}}
{{- end }}
{{- end }}

{{- if $values.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "inkgate.metadata" (list . "alerts") | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- range (.Files.Get "files/alerts.yml" | fromYaml).groups }}
    {{- if or $.Values.gateway.replicas (ne .name "inkgate-gateway") }}
    {{- if $values.serviceMonitor }}
    {{- /* Each rule sees only this release, or another's workers would hide the loss of these. */}}
    {{- range .rules }}
    {{- $scoped := regexReplaceAll `\b(up|inkgate_\w+)\b` .expr (printf `${1}{gate=%q}` $release) }}
    {{- $_ := set . "expr" (replace "}{" "," $scoped) }}
    {{- $_ := set .labels "gate" $release }}
    {{- end }}
    {{- end }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}

{{- if $values.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "inkgate.metadata" (list . "dashboards") | nindent 2 }}
    grafana_dashboard: "1"
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  inkgate-{{ base $path }}: {{ $.Files.Get $path | quote }}
  {{- end }}
{{- end }}
