GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT_HOME := .cache/golangci-lint-$(GOLANGCI_LINT_VERSION)
GOLANGCI_LINT := $(GOLANGCI_LINT_HOME)/bin/golangci-lint
NFPM_VERSION := 2.45.2
NFPM := .cache/nfpm-$(NFPM_VERSION)/bin/nfpm
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

.PHONY: build dist demo test lint interop faults soak fuzz bench clean

# Builds bin/agent, a static binary.
build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X github.com/millrace/millrace/agent/cli.version=$(VERSION)' -o bin/agent ./agent

# Builds archives, packages and their checksums in DIST. For only some systems: make dist TARGETS=linux/amd64
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist
dist: $(NFPM)
	packaging/dist.sh $(NFPM) '$(VERSION)' '$(DIST)' $(TARGETS)

$(NFPM):
	GOBIN='$(CURDIR)/$(@D)' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)

# Ships a GBK sample through the bundled broker, and prints what a consumer reads back.
demo: build
	@examples/gbk-to-kafka/demo.sh bin/agent

# Needs only Go. With a C compiler, add TESTFLAGS=-race. SEED=0 gives the property tests a random seed.
SEED ?= 1
test:
	RAPID_SEED=$(SEED) go test $(TESTFLAGS) ./...

# The linter caches findings by content, with the paths where it first saw them, and then reads those files to apply
# exclusions. So each place that a checkout stands in has a cache of its own.
lint: $(GOLANGCI_LINT)
	GOLANGCI_LINT_CACHE='$(CURDIR)/.cache/lint$(CURDIR)' $(GOLANGCI_LINT) run

# Building the linter takes minutes, so conda-forge's build is taken where micromamba can fetch it.
$(GOLANGCI_LINT):
	micromamba create -qy -p '$(CURDIR)/$(GOLANGCI_LINT_HOME)' -c conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION) || \
		GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)

# Real clients, stream processors and a real Apache Kafka. README.md lists what it needs.
interop:
	go test -tags interop -count=1 -p 1 -timeout 30m ./internal/interop/...
	go test -tags interop -count=1 -timeout 10m -run 'Conformance|Differential' ./broker
	go test -tags interop -count=1 -timeout 30m -v -run ApacheKafka ./internal/e2e/once

# The crash, power-cut, full-disk, cluster, exactly-once and rotation tests, for many more rounds than 'make test' gives them.
# MILLRACE_SEED repeats a run, and MILLRACE_FAULTS sets how many faults or kills a test makes in place of 200.
faults:
	go test -tags faults -count=1 -p 1 -timeout 60m -v ./internal/e2e/...
	go test -count=1 -timeout 30m ./sources/tail -run 'Survives|Routed' -rapid.checks=5000

# Runs everything at once under faults for SOAKTIME, at least 3m. The test bounds its own time. MILLRACE_SEED repeats a run.
SOAKTIME ?= 30m
soak:
	go test -tags soak -count=1 -timeout 0 -v ./internal/e2e/soak -soaktime $(SOAKTIME)

# Fuzzes request handling, record batches and the recovery of each disk format, for FUZZTIME each. An input that fails
# is saved in its package's testdata/fuzz, where 'make test' runs it.
FUZZTIME ?= 10m
FUZZ := go test -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 10x -fuzz
fuzz:
	$(FUZZ) FuzzRequests ./broker
	$(FUZZ) FuzzAdmit ./broker/internal/records
	$(FUZZ) FuzzPartitionRecovery ./broker/internal/storage
	$(FUZZ) FuzzMetadataRecovery ./broker
	$(FUZZ) FuzzStateRecords ./broker/internal/coordinator
	$(FUZZ) FuzzChannelRecovery ./channels/wal
	$(FUZZ) FuzzCursorRecovery ./sources
	$(FUZZ) FuzzSinkRecovery ./sinks

# Needs the peers that README.md lists, 13 GB of disk and an otherwise idle machine.
bench: build
	go run ./internal/bench $(BENCHFLAGS)

clean:
	rm -rf bin dist .cache
