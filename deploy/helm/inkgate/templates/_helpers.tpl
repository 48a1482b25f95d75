{{/* What every object's name starts with. A Service's whole name has at most 63 characters. */}}
{{- define "inkgate.name" -}}
{{- $name := ternary .Release.Name (printf "%s-inkgate" .Release.Name) (contains "inkgate" .Release.Name) -}}
{{- $name | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{/* The labels that select a part's pods. Takes (list $ PART). */}}
{{- define "inkgate.selector" -}}
app.kubernetes.io/name: inkgate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* An object's name and labels. Takes (list $ PART). */}}
{{- define "inkgate.metadata" -}}
{{- $root := first . -}}
name: {{ include "inkgate.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "inkgate.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/*
A pod's template. It ends inside its one container, to which the caller adds at an indent of 6.
  root, part   the chart's context, and the name of the part
  values       the part's values
  fixed        settings that the chart depends on
  without      settings to leave out
  claims       PersistentVolumeClaims by their folder in /var/lib. "" is the StatefulSet's own.
  spec         further fields of the pod
*/}}
{{- define "inkgate.pod" -}}
{{- $image := .root.Values.image -}}
{{- $settings := dict -}}
{{- range list .root.Values.settings .values.settings .fixed -}}
  {{- range $name, $value := . }}{{ $_ := set $settings $name $value }}{{ end -}}
{{- end -}}
{{- range .without }}{{ $_ := unset $settings . }}{{ end -}}
{{- $files := dict -}}
{{- range $name, $value := $settings -}}
  {{- if and (kindIs "map" $value) (not $value.secret) }}{{ $_ := set $files $name $value }}{{ end -}}
{{- end -}}
{{- $selector := include "inkgate.selector" (list .root .part) | fromYaml -}}
{{- $spread := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" $selector) -}}
{{- $usual := include "inkgate.usualPod" . | fromYaml | merge (dict "topologySpreadConstraints" (list $spread)) -}}
metadata:
  labels: {{ toJson $selector }}
spec:
  {{- mergeOverwrite $usual (.spec | default dict) (.values.pod | default dict) | toYaml | nindent 2 }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- range $folder, $claim := .claims }}{{ if $claim }}
    - {name: {{ $folder }}, persistentVolumeClaim: {claimName: {{ quote $claim }}}}
    {{- end }}{{ end }}
    {{- range $name, $file := $files }}
    - name: file-{{ $name }}
      {{- if $file.secretFile }}
      # Mode 0440: a key that others can read is refused.
      secret: {secretName: {{ quote $file.secretFile }}, defaultMode: 288}
      {{- else }}
      configMap: {name: {{ quote $file.configMapFile }}}
      {{- end }}
    {{- end }}
  containers:
    - name: {{ .part }}
      image: {{ printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $image.pullPolicy }}
      resources: {{ toJson .values.resources }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- range $folder, $_ := .claims }}
        - {name: {{ $folder }}, mountPath: /var/lib/{{ $folder }}}
        {{- end }}
        {{- range $name, $_ := $files }}
        - {name: file-{{ $name }}, mountPath: /etc/inkgate/{{ $name }}, readOnly: true}
        {{- end }}
      env:
        {{- range $name, $value := $settings }}{{ if not (kindIs "invalid" $value) }}
        - name: INKGATE_{{ $name | upper | replace "-" "_" }}
          {{- if hasKey $files $name }}
          {{- $folder := printf "/etc/inkgate/%s/" $name }}
          value: {{ print $folder ($value.key | default "" | join (print ":" $folder)) | quote }}
          {{- else if kindIs "map" $value }}
          valueFrom:
            secretKeyRef: {name: {{ quote $value.secret }}, key: {{ quote $value.key }}}
          {{- else }}
          {{- /* As JSON, a large number has no exponent. */}}
          value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
          {{- end }}
        {{- end }}{{ end }}
{{- end }}

{{- define "inkgate.usualPod" -}}
# A Service named inkgate would set INKGATE_PORT to a URL.
enableServiceLinks: false
automountServiceAccountToken: false
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  # Otherwise each start would open every file of ink to the group again.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* A part's disruption budget, and the headless Service of its metrics. Takes (list $ PART). */}}
{{- define "inkgate.budgetAndMetrics" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "inkgate.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "inkgate.selector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "inkgate.metadata" (list (first .) (printf "%s-metrics" (last .))) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "inkgate.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
{{- end }}
