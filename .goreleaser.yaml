version: 2
project_name: weir

before:
  hooks:
    - packaging/gather

builds:
  - main: ./cmd/weir
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - README.md
      - CHANGELOG.md
      - LICENSE
      - docs
      - api
      - examples
      - {src: packaging/monitoring, dst: monitoring}
      - {src: "packaging/gathered/completions/*", dst: completions, strip_parent: true}
      - {src: packaging/gathered/NOTICES, strip_parent: true}

nfpms:
  - formats: [deb]
    description: Rate-limiting gateway, login guard and decision service
    homepage: https://github.com/weir/weir
    maintainer: Weir maintainers <maintainers@users.noreply.weir.example>
    license: Apache-2.0
    section: net
    dependencies:
      - procps # has /bin/kill, with which the unit reloads
    recommends: [ca-certificates]
    scripts:
      postinstall: packaging/postinstall
      preremove: packaging/preremove
    contents:
      - {src: packaging/weir.service, dst: /lib/systemd/system/weir.service}
      - {src: packaging/weir.yaml, dst: /etc/weir/weir.yaml, type: config|noreplace}
      - {src: packaging/environment, dst: /etc/weir/environment, type: config|noreplace, file_info: {mode: 0600}}
      - {src: LICENSE, dst: /usr/share/doc/weir/copyright}
      - {src: packaging/gathered/NOTICES, dst: /usr/share/doc/weir/NOTICES}
      - {src: packaging/gathered/completions/weir.bash, dst: /usr/share/bash-completion/completions/weir}
      - {src: packaging/gathered/completions/weir.zsh, dst: /usr/share/zsh/vendor-completions/_weir}
      - {src: packaging/gathered/completions/weir.fish, dst: /usr/share/fish/vendor_completions.d/weir.fish}

changelog:
  disable: true
