version: "2"

run:
  build-tags: [interop, faults, soak]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      analyze-types: true
      forbid:
        - { pattern: '\.Rawf?$', pkg: '^maragu\.dev/gomponents$', msg: the console writes nothing unescaped }
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run one way; docs/architecture.md gives the reasons. Tests may assemble what they need.
    depguard:
      rules:
        broker:
          files: ["${base-path}/broker/**", "!$test"]
          deny:
            - { pkg: &pipelines github.com/millrace/millrace/pipelines, desc: the broker knows nothing of pipelines }
            - &sources { pkg: github.com/millrace/millrace/sources, desc: only the agent names a source }
            - &channels { pkg: github.com/millrace/millrace/channels, desc: only the agent names a channel }
            - &sinks { pkg: github.com/millrace/millrace/sinks, desc: only the agent names a sink }
            - &interceptors { pkg: github.com/millrace/millrace/interceptors, desc: only the agent names an interceptor }
        pipelines:
          files: ["${base-path}/pipelines/**", "!$test"]
          deny:
            - &broker { pkg: github.com/millrace/millrace/broker, desc: the broker is reached over the Kafka protocol }
            - *sources
            - *channels
            - *sinks
            - *interceptors
        components:
          files: ["${base-path}/sources/**", "${base-path}/channels/**", "${base-path}/sinks/**", "${base-path}/interceptors/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/millrace/millrace/pipelines/component
            - github.com/millrace/millrace/pipelines/event
            - github.com/millrace/millrace/sources/internal
            - github.com/millrace/millrace/sources/syslog/internal
            - github.com/millrace/millrace/channels/internal
            - github.com/millrace/millrace/sinks/internal
            - github.com/millrace/millrace/interceptors/internal
          deny:
            - { pkg: *pipelines, desc: components import only event and component }
            - *broker
            - *sources
            - *channels
            - *sinks
            - *interceptors
        wal-library:
          files: ["!${base-path}/internal/seglog/**", "!$test"]
          deny:
            - { pkg: github.com/tidwall/wal, desc: internal/seglog is its one wrapper }
  exclusions:
    rules:
      # A deferred Close is clean-up; code that wrote something checks its Close in line.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'
      # The speed of += on strings does not matter in a test.
      - linters: [modernize]
        path: _test\.go$
        text: ^stringsbuilder

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/millrace/millrace]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
