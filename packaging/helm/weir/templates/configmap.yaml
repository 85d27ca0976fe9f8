apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "weir.name" . }}
  labels: {{- include "weir.labels" . | nindent 4 }}
data: {{- merge (dict "weir.yaml" (printf "%s\n" (include "weir.policy" .))) .Values.files | toYaml | nindent 2 }}
{{- if .Values.envoy.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "weir.name" . }}-descriptors
  labels: {{- include "weir.labels" . | nindent 4 }}
data: {{- toYaml .Values.envoy.descriptors | nindent 2 }}
{{- end }}
