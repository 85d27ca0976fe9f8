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
        # Imports point down these layers, never up. The strict ones also bound what users of the library compile.
        algo:
          files: ["**/internal/algo/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
        # The contract and the memory store.
        stores:
          files: ["**/internal/store/*.go", "**/internal/store/memory/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/zeebo/xxh3
            - github.com/weir/weir/internal/algo
            - github.com/weir/weir/internal/store$
        # Package weir and the middleware.
        library:
          files: ["${config-path}/*.go", "**/httplimit/*.go", "**/internal/bridge/*.go", "**/internal/httpreply/page/*.go", "**/internal/httpreply/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/weir/weir$
            - github.com/weir/weir/internal/algo
            - github.com/weir/weir/internal/bridge
            - github.com/weir/weir/internal/store/memory
            - github.com/weir/weir/internal/httpreply/page
            - github.com/weir/weir/internal/store$
            - github.com/weir/weir/internal/httpreply
        # What builds on the library.
        on-the-library:
          files: ["${config-path}/login/*.go", "**/redisstore/*.go", "**/internal/store/statedir/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/weir/weir, desc: imports point down; see docs/architecture.md}]
          allow:
            - github.com/weir/weir$
            - github.com/weir/weir/internal/algo
            - github.com/weir/weir/internal/store/memory
            - github.com/weir/weir/internal/store$
            - github.com/weir/weir/internal/storeclock
            - github.com/weir/weir/internal/httpreply
        # Settings and rules, which know no front end.
        policy:
          files: ["**/internal/policy/auth/*.go", "**/internal/logins/challenge/*.go", "**/internal/policy/config/*.go", "**/internal/server/telemetry/*.go", "**/internal/policy/rules/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/weir/weir, desc: imports point down; see docs/architecture.md}]
          allow:
            - github.com/weir/weir$
            - github.com/weir/weir/login
            - github.com/weir/weir/redisstore
            - github.com/weir/weir/internal/algo
            - github.com/weir/weir/internal/logins/challenge
            - github.com/weir/weir/internal/policy/config
            - github.com/weir/weir/internal/store/memory
            - github.com/weir/weir/internal/policy/rules
            - github.com/weir/weir/internal/store$
            - github.com/weir/weir/internal/httpreply
        # Only the command and the demo know how the front ends are wired together.
        front-ends:
          files: ["**/internal/**", "!**/internal/tools/demo/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir/internal/server, desc: imports point down; see docs/architecture.md}
            - {pkg: github.com/weir/weir/internal/tools/demo, desc: imports point down; see docs/architecture.md}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
