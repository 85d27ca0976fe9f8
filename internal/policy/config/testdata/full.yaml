# Nearly every setting, away from its default.
listen: 127.0.0.1:8080
api:   {listen: "0.0.0.0:8081", token: ${WEIR_TEST_TOKEN:-a-token-for-tests}}
admin: {listen: 8082}
store:
  url: redis://127.0.0.1:6379
  outage: deny
  timeout: 100ms
  prefix: "shop:"
  memory_cap: 64MiB
secret: 0123456789abcdef
trusted_proxies: [10.0.0.0/8, "::ffff:192.0.2.1"]
client_header: cf-connecting-ip
ipv6_prefix: 64
headers: {x_ratelimit: false}
server:
  max_header_size: 16KiB
  max_inspected_body: 64KiB
  upstream_timeout: 30s
log: {format: json, level: warn, access: yes}

auth:
  api_keys:
    - {hash: "sha256:00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff", user: zoë, tier: pro}
  jwt:
    jwks: https://id.example.com/keys
    issuer: https://id.example.com
    audience: shop
    algorithms: [es256]

exempt:
  - 192.0.2.0/24
  - {path: /healthz, method: GET}

routes:
  - {path: /, upstream: "http://127.0.0.1:3000"}
  - host: API.example.com
    path: /v1/
    upstream: 127.0.0.1:4000
    strip_prefix: true
    auth: [api-key, jwt]
    timeout: 5s

limits:
  - {name: per-address, rate: 100 per minute}
  - name: api
    match: {path: /v1, method: [get, POST], header: {x-plan: free}}
    key: [user, "header:x-app"]
    rate: 10r/s
    algorithm: token-bucket
    burst: 50
    in_flight: 4
    tiers:
      pro: {rate: 100/s, burst: 500}
      plus: 20/s
      patient: {burst: 90}
      staff: unlimited
    overrides:
      "alice, shop": 1/s
  - {name: misses, rate: 3/hour, count_statuses: [401, 5xx, 404-405], shadow: true, when_full: refuse}
  - {name: tokens, key: global, rate: 1000/day, cost: 10, cost_header: x-tokens}
