version: "2"

run:
  build-tags: [real]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/ferrule-connect/ferrule]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets: [std-error-handling]
  settings:
    gocritic:
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard:
          rules: ${base-path}/internal/testing/lintrules/rules.go
          failOn: all
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        abi:
          files: ["**/abi/**/*.go", "**/abi/*.go", "**/internal/java/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/ferrule-connect/ferrule/abi$]
        plugins:
          files: ["**/plugins/**/*.go", "!**/host/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ferrule-connect/ferrule/abi
            - github.com/ferrule-connect/ferrule/plugins/internal
            - github.com/ferrule-connect/ferrule/internal/java
            - github.com/ferrule-connect/ferrule/internal/jsonvalue
          deny:
            - pkg: github.com/ferrule-connect/ferrule
              desc: a plugin builds on the SDK alone
        io:
          files: ["**/io/**/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/ferrule-connect/ferrule/host/connector$]
          deny:
            - pkg: github.com/ferrule-connect/ferrule/host
              desc: a connector knows the host through host/connector alone
            - pkg: github.com/tetratelabs/wazero
              desc: the sandbox is the host's
        host:
          files: ["**/host/**/*.go", "**/host/*.go", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/ferrule-connect/ferrule/io
              desc: the host names no connector; cmd/ferrule wires them in
            - pkg: github.com/ferrule-connect/ferrule/plugins
              desc: plugins run in the sandbox, never natively
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/testing/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/ferrule-connect/ferrule/host
              desc: the host builds on internal, never the other way round
        test-support:
          files: ["$all", "!${base-path}/internal/testing/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/ferrule-connect/ferrule/internal/testing
              desc: only tests import test support

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
