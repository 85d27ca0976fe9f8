{{- with .Values.secrets }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "weir.name" $ }}-environment
  labels: {{- include "weir.labels" $ | nindent 4 }}
data:
  {{- range $name, $value := . }}
  {{ $name | quote }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
