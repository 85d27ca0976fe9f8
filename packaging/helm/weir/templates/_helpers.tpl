{{- define "weir.name" -}}
{{ ternary .Release.Name (printf "%s-weir" .Release.Name) (contains "weir" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "weir.selector" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "weir.labels" -}}
{{ include "weir.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The listeners that are open, separated by spaces. */}}
{{- define "weir.listeners" -}}
{{ range list "gateway" "api" "envoy" }}{{ if (get $.Values .).enabled }}{{ . }} {{ end }}{{ end }}admin
{{- end }}

{{/* The policy's Redis URL, or nothing for the memory store. */}}
{{- define "weir.redis" -}}
{{- $url := .Values.policy.store }}
{{- if kindIs "map" $url }}{{ $url = $url.url }}{{ end }}
{{- if and $url (ne $url "memory") }}{{ $url }}{{ end }}
{{- end }}

{{/* The policy file: the chart's defaults, then the user's policy, then what the pod depends on. */}}
{{- define "weir.policy" -}}
{{- $policy := deepCopy .Values.policy }}
{{- if include "weir.redis" . }}{{ $policy = merge $policy (dict "secret" "${WEIR_SECRET}") }}{{ end }}
{{- if and .Values.gateway.enabled (not $policy.routes) }}{{ $_ := set $policy "routes" (list (dict "upstream" .Values.gateway.upstream)) }}{{ end }}
{{- range list "listen" "api" "envoy" }}
  {{- $listener := ternary "gateway" . (eq . "listen") }}
  {{- if and (hasKey $policy .) (not (get $.Values $listener).enabled) }}
    {{- fail (printf "policy.%s needs %s.enabled: true" . $listener) }}
  {{- end }}
{{- end }}
{{- range $name := splitList " " (include "weir.listeners" .) }}
  {{- $listener := ternary $policy (get $policy $name | default dict) (eq $name "gateway") }}
  {{- if $listener.listen }}{{ fail (printf "the chart sets the %s's address: remove its listen from policy, and set %s.port" $name $name) }}{{ end }}
  {{- $_ := set $listener "listen" (printf "%s:%d" $.Values.host (int (get $.Values $name).port)) }}
  {{- if and (has $name (list "api" "envoy")) (not $listener.token) (not (dig "tls" "client_ca" "" $listener)) }}
    {{- $_ := set $listener "token" (printf "${WEIR_%s_TOKEN}" (upper $name)) }}
  {{- end }}
  {{- if eq $name "envoy" }}{{ $_ := set $listener "descriptors" "/etc/weir-descriptors" }}{{ end }}
  {{- if ne $name "gateway" }}{{ $_ := set $policy $name $listener }}{{ end }}
{{- end }}
{{- $server := $policy.server | default dict }}
{{- if pick $server "shutdown_delay" "shutdown_timeout" }}
  {{- fail "the pod's grace period follows the shutdown times: remove them from policy.server, and set shutdown.delaySeconds and shutdown.timeoutSeconds" }}
{{- end }}
{{- $_ := set $server "shutdown_delay" (printf "%ds" (int .Values.shutdown.delaySeconds)) }}
{{- $_ := set $server "shutdown_timeout" (printf "%ds" (int .Values.shutdown.timeoutSeconds)) }}
{{- set $policy "server" $server | toYaml }}
{{- end }}

{{/* A hash of what a running Weir cannot reload. When it changes, the pods are replaced. */}}
{{- define "weir.restartHash" -}}
{{- $policy := include "weir.policy" . | fromYaml }}
{{- $parts := list .Values.secrets (pick $policy "store" "secret" "server") (dig "log" "format" "" $policy) (hasKey $policy "tls") (hasKey $policy.admin "token") }}
{{- range list "api" "envoy" "admin" }}{{ $parts = append $parts (hasKey (get $policy . | default dict) "tls") }}{{ end }}
{{- append $parts .Values.host | toJson | sha256sum }}
{{- end }}
