{{- /* This template makes nothing. It refuses values that would start wrongly, or not at all. */}}
{{- $redis := include "weir.redis" . }}
{{- if and (gt (int .Values.replicaCount) 1) (not $redis) }}
  {{- fail "several replicas need Redis, or each would give every caller a whole allowance: set policy.store to ${REDIS_URL}, and put the URL in secrets.REDIS_URL" }}
{{- end }}
{{- if regexMatch "://[^/@]*:[^$/@][^/]*@|password=[^$]" $redis }}
  {{- fail "policy.store holds a password, which would be in a ConfigMap: write ${REDIS_URL}, and put the URL in secrets.REDIS_URL" }}
{{- end }}
{{- range $path := list (list "secret") (list "admin" "token") (list "api" "token") (list "envoy" "token") (list "auth" "jwt" "secret") }}
  {{- $value := $.Values.policy }}
  {{- range $path }}{{ $value = get ($value | default dict) . }}{{ end }}
  {{- if and $value (not (contains "${" (toString $value))) }}
    {{- fail (printf "policy.%s would be in a ConfigMap: write ${NAME}, and put the value in secrets.NAME" (join "." $path)) }}
  {{- end }}
{{- end }}
{{- if and .Values.envoy.enabled (not .Values.envoy.descriptors) }}
  {{- fail "envoy.enabled needs a descriptor file in envoy.descriptors" }}
{{- end }}
{{- if hasKey .Values.files "weir.yaml" }}
  {{- fail "files cannot hold weir.yaml: put the policy under policy" }}
{{- end }}
{{- if not .Values.existingSecret }}
  {{- range regexFindAll "\\$+\\{\\w+\\}" (include "weir.policy" .) -1 }}
    {{- $name := trimAll "${}" . }}
    {{- if not (or (hasPrefix "$$" .) (get $.Values.secrets $name)) }}
      {{- fail (printf "the policy needs the secret %s: set secrets.%s, or name a Secret that has it in existingSecret" $name $name) }}
    {{- end }}
  {{- end }}
{{- end }}
