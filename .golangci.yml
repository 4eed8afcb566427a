version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gochecknoinits
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    misspell:
      ignore-rules: [artefact, artefacts]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
