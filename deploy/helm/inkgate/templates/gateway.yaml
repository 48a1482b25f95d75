{{- if .Values.gateway.replicas }}
{{- $isPlain := eq (index .Values.gateway.settings "behind-proxy" | toString) "true" }}
{{- $without := ternary (list "https-cert" "https-key") list $isPlain }}
{{- $scheme := ternary "HTTP" "HTTPS" $isPlain }}
{{- $fixed := dict "host" "0.0.0.0" "port" 8480 "metrics-host" "0.0.0.0" "metrics-port" 9464 -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "inkgate.metadata" (list . "gateway") | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "inkgate.selector" (list . "gateway") | nindent 6 }}
  template:
    {{- include "inkgate.pod" (dict "root" . "part" "gateway" "values" .Values.gateway "fixed" $fixed "without" $without) | nindent 4 }}
          args: [serve]
          ports:
            - {name: api, containerPort: 8480}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
          # Requests go on arriving until every node has heard that the pod is stopping.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "inkgate.metadata" (list . "gateway") | nindent 2 }}
  annotations: {{ toJson .Values.gateway.service.annotations }}
spec:
  type: {{ .Values.gateway.service.type }}
  selector:
    {{- include "inkgate.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: {{ lower $scheme }}, port: {{ .Values.gateway.service.port }}, targetPort: api}
---
{{ include "inkgate.budgetAndMetrics" (list . "gateway") }}
{{- end }}
