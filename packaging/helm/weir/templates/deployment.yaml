{{- $name := include "weir.name" . }}
{{- $redis := include "weir.redis" . }}
{{- $health := dict "path" "/healthz" "port" "admin" "scheme" (ternary "HTTPS" "HTTP" (hasKey (.Values.policy.admin | default dict) "tls")) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  {{- if $redis }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {{- else }}
  # One process at a time can use a state folder.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "weir.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "weir.labels" . | nindent 8 }}
      annotations:
        checksum/restart: {{ include "weir.restartHash" . | quote }}
        {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString (int .Values.admin.port)) "prometheus.io/scheme" (lower $health.scheme) }}
        {{- mergeOverwrite $scrape .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      # The last 15 seconds are for saving the counts.
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 15 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: weir
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/weir/weir.yaml, --state-dir, /var/lib/weir/state]
          {{- if or .Values.secrets .Values.existingSecret }}
          envFrom:
            {{- if .Values.secrets }}
            - secretRef: {name: {{ $name }}-environment}
            {{- end }}
            {{- with .Values.existingSecret }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          ports:
            {{- range splitList " " (include "weir.listeners" .) }}
            - {name: {{ . }}, containerPort: {{ int (get $.Values .).port }}}
            {{- end }}
          startupProbe: {httpGet: {{ toJson $health }}, periodSeconds: 1, timeoutSeconds: 2, failureThreshold: 120}
          readinessProbe: {httpGet: {{ toJson $health }}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 3}
          livenessProbe: {httpGet: {{ toJson $health }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # A ConfigMap that is mounted whole is updated in place, and Weir then reloads it.
            - {name: policy, mountPath: /etc/weir, readOnly: true}
            - {name: state, mountPath: /var/lib/weir}
            {{- if .Values.envoy.enabled }}
            - {name: descriptors, mountPath: /etc/weir-descriptors, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: policy, configMap: {name: {{ $name }}}}
        {{- if $redis }}
        - {name: state, emptyDir: {}}
        {{- else }}
        - {name: state, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- end }}
        {{- if .Values.envoy.enabled }}
        - {name: descriptors, configMap: {name: {{ $name }}-descriptors}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
