listen: $LISTEN
admin: {listen: $ADMIN}
proxy_protocol: [127.0.0.1]
server: {shutdown_delay: 1500ms}
secret: a-secret-that-both-gateways-share
store: {url: $REDIS, outage: deny, timeout: 30s}

auth:
  jwt: {jwks: $ISSUER/keys, issuer: $ISSUER, audience: [web, mobile], tier_claim: plan}

routes:
  - path: /api
    upstream: [$REPLICAS]
    strip_prefix: true
    health: {path: /healthz, interval: 100ms, timeout: 30s}
    auth: jwt
    cors: {origins: [$PAGE], credentials: true}

limits:
  - {name: organisation, key: "claim:org_id", rate: 6/hour, tiers: {pro: 1000000/hour}}
  - {name: member, key: user, rate: 4/hour, tiers: {pro: 1000000/hour}}
