{{- if .Values.gateway.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "weir.name" . }}
  labels: {{- include "weir.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  # With the default policy, Weir would see the nodes' addresses in place of the clients'.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{- include "weir.selector" . | nindent 4 }}
  ports:
    - {name: gateway, port: {{ int .Values.service.port }}, targetPort: gateway}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "weir.name" . }}-internal
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  selector: {{- include "weir.selector" . | nindent 4 }}
  ports:
    {{- range without (splitList " " (include "weir.listeners" .)) "gateway" }}
    - {name: {{ . }}, port: {{ int (get $.Values .).port }}, targetPort: {{ . }}{{ if eq . "envoy" }}, appProtocol: grpc{{ end }}}
    {{- end }}
