# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: localhost/weir
  tag: "" # the chart's appVersion by default
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one replica needs Redis, as policy.store.
replicaCount: 1

# The policy file. The chart adds the listeners and the shutdown times. Write ${NAME} for a secret.
policy: {}
# Files that the policy names, such as keys.yaml, by name.
files: {}
# Each becomes an environment variable, from a Secret that the chart makes.
secrets: {}
# The name of a Secret of your own whose entries become environment variables.
existingSecret: ""

gateway:
  enabled: true
  port: 8080
  upstream: http://app:3000 # where requests go if the policy has no routes
# The JSON API and forward-auth. Callers must send the secret WEIR_API_TOKEN.
api:
  enabled: false
  port: 8081
# Health, metrics, the dashboard and the commands.
admin:
  port: 8082
# Envoy's rate limit service. Envoy must send the secret WEIR_ENVOY_TOKEN.
envoy:
  enabled: false
  port: 8083
  descriptors: {} # descriptor files, by name
# The address that the listeners bind. Empty means every interface.
host: ""

# The gateway's Service. The other listeners have a ClusterIP Service whose name ends in -internal.
service:
  type: ClusterIP
  port: 80
  annotations: {}

shutdown:
  # A stopping pod serves new requests for this long, while it is taken out of the Service.
  delaySeconds: 5
  # It then waits this long for the requests in progress.
  timeoutSeconds: 20

# The volume for the counts. It is used only without Redis.
persistence:
  size: 2Gi
  storageClass: ""

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
# For certificates and other files that the policy names.
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
