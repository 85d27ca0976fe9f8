version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        # Imports point down these layers, never up. The strict rules also bound what users of the library compile.
        # What depends on nothing else in Weir.
        base:
          files: ["${config-path}/internal/algo/*", "${config-path}/internal/clientip/*.go", "${config-path}/internal/seal/*", "${config-path}/internal/server/budget/*", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/crypto
        # The stores' contract, the memory store, and what is built on the contract alone.
        stores:
          files: ["${config-path}/internal/store/*.go", "${config-path}/internal/store/{memory,storekey,lease,waitqueue}/*", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/zeebo/xxh3
            - github.com/weir/weir/internal/algo
            - github.com/weir/weir/internal/clientip$
            - github.com/weir/weir/internal/store$
        # Package weir, and what the HTTP front ends share.
        library:
          files: ["${config-path}/*.go", "${config-path}/adapter/*", "${config-path}/internal/httpreply/**", "${config-path}/internal/clientip/forwarded/*", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/weir/weir$
            - github.com/weir/weir/internal/algo
            - github.com/weir/weir/internal/clientip
            - github.com/weir/weir/internal/httpreply
            - github.com/weir/weir/internal/store$
            - github.com/weir/weir/internal/store/lease
            - github.com/weir/weir/internal/store/memory
            - github.com/weir/weir/internal/store/storekey
            - github.com/weir/weir/internal/store/waitqueue
        # The middleware and the interceptors use only what any other program can use.
        httplimit:
          files: ["${config-path}/httplimit/*", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/weir/weir$
            - github.com/weir/weir/adapter
        grpclimit:
          files: ["${config-path}/grpclimit/*", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - google.golang.org
            - github.com/weir/weir$
            - github.com/weir/weir/adapter
            - github.com/weir/weir/httplimit
        # The login guard and the stores that need other modules.
        on-the-library:
          files: ["${config-path}/login/*", "${config-path}/redisstore/*", "${config-path}/internal/store/statedir/*", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir, desc: imports point down; see docs/architecture.md}
            - {pkg: net/http, desc: this layer knows no HTTP; see docs/architecture.md}
          allow:
            - github.com/weir/weir$
            - github.com/weir/weir/internal/algo
            - github.com/weir/weir/internal/clientip$
            - github.com/weir/weir/internal/seal
            - github.com/weir/weir/internal/store$
            - github.com/weir/weir/internal/store/memory
        # The policy knows no front end.
        policy:
          files: ["${config-path}/internal/policy/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir, desc: imports point down; see docs/architecture.md}
          allow:
            - github.com/weir/weir$
            - github.com/weir/weir/login
            - github.com/weir/weir/redisstore
            - github.com/weir/weir/internal/algo
            - github.com/weir/weir/internal/clientip
            - github.com/weir/weir/internal/httpreply
            - github.com/weir/weir/internal/logins/challenge
            - github.com/weir/weir/internal/policy
            - github.com/weir/weir/internal/store
        # Rules decide, and do not answer.
        rules:
          files: ["${config-path}/internal/policy/{rules,controls,lookup,usage}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir/internal/httpreply, desc: imports point down; see docs/architecture.md}
            - {pkg: github.com/weir/weir/internal/policy/admission, desc: imports point down; see docs/architecture.md}
            - {pkg: github.com/weir/weir/internal/policy/auth, desc: imports point down; see docs/architecture.md}
        # Logins know none of the server but its metrics and logs.
        logins:
          files: ["${config-path}/internal/logins/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir, desc: imports point down; see docs/architecture.md}
          allow:
            - github.com/weir/weir/login
            - github.com/weir/weir/internal/algo
            - github.com/weir/weir/internal/clientip
            - github.com/weir/weir/internal/httpreply
            - github.com/weir/weir/internal/logins
            - github.com/weir/weir/internal/policy
            - github.com/weir/weir/internal/seal
            - github.com/weir/weir/internal/server/telemetry
            - github.com/weir/weir/internal/store
        # The HTTP server knows no policy file.
        httpserver:
          files: ["${config-path}/internal/server/httpserver/*", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir, desc: imports point down; see docs/architecture.md}
          allow:
            - github.com/weir/weir/internal/clientip
            - github.com/weir/weir/internal/httpreply
            - github.com/weir/weir/internal/server/budget
            - github.com/weir/weir/internal/server/httpserver/http1
        # The JSON API has no use for the gateway or its login gate.
        api:
          files: ["${config-path}/internal/server/api/*", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir/internal/logins/gate, desc: imports point down; see docs/architecture.md}
            - {pkg: github.com/weir/weir/internal/server/gateway, desc: imports point down; see docs/architecture.md}
        # Only the command and the demo know how the front ends are wired together.
        wiring:
          files: ["${config-path}/internal/**", "!${config-path}/internal/tools/demo/*", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir/internal/server$, desc: imports point down; see docs/architecture.md}
            - {pkg: github.com/weir/weir/internal/tools/demo, desc: imports point down; see docs/architecture.md}
        # Test rigs stay out of the product.
        testutil:
          files: ["${config-path}/**", "!${config-path}/bench/**", "!${config-path}/internal/testutil/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir/internal/testutil, desc: imports point down; see docs/architecture.md}
            - {pkg: github.com/weir/weir/internal/store/storetest, desc: imports point down; see docs/architecture.md}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
