{{- $fixed := dict "data-dir" "/var/lib/inkgate/tables" "metrics-host" "0.0.0.0" "metrics-port" 9464 -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "inkgate.metadata" (list . "worker") | nindent 2 }}
spec:
  replicas: {{ if .Values.restore.backup }}0{{ else }}{{ .Values.workers.replicas }}{{ end }}
  serviceName: {{ include "inkgate.name" . }}-worker-metrics
  # An upgrade stops a worker only once every one has been ready for this long, and a worker is
  # ready only when its standby copies are up to date.
  podManagementPolicy: OrderedReady
  minReadySeconds: {{ .Values.workers.minReadySeconds }}
  # A copy that no worker updates would keep the ink of customers who are later erased.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector:
    matchLabels:
      {{- include "inkgate.selector" (list . "worker") | nindent 6 }}
  volumeClaimTemplates:
    - metadata: {name: inkgate}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ quote .Values.workers.volume.size }}}
        {{- with .Values.workers.volume.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  template:
    {{- include "inkgate.pod" (dict "root" . "part" "worker" "values" .Values.workers "fixed" $fixed "claims" (dict "inkgate" "")) | nindent 4 }}
          args: [run]
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 1
---
{{ include "inkgate.budgetAndMetrics" (list . "worker") }}
