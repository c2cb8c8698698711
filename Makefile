SHELL := /bin/bash
.SHELLFLAGS := -euo pipefail -c
.NOTPARALLEL:
ENV := source hack/env &&
TAGS := e2e,faults,nodes,bench
RUN ?= .
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: help build demo up down test lint unit race e2e faults buckets safeguards soak bench reference dist tools

help: ## List the targets
	@sed -nE 's/^([a-z0-9]+):.*## (.*)/\1\t\2/p' Makefile | expand -t 12

build: ## Build bin/drydock
	$(ENV) go build -ldflags '-s -w' -o bin/drydock ./cmd/drydock

demo: ## Collect a live registry's garbage: on the test bed, with Go alone, or on your cluster with CONTEXT=name IMAGE=ref
	@hack/demo

up: ## Start the test bed (NODES=3 for three nodes), Temporal, a worker and a registry with a gate; logs go to bin/log
	@hack/step build "Setup 1/3: building bin/drydock (the first build takes some minutes)" $(MAKE) build
	@hack/step tools "Setup 2/3: installing Kubernetes, Temporal and skopeo, if they are missing" hack/tools $(if $(CONTEXT),clients,demo)
	@hack/step start "Setup 3/3: starting Temporal, a worker and a registry on $(or $(CONTEXT),the test bed)" hack/up start
	@echo "Target demo is ready, and Temporal's UI is at http://127.0.0.1:$${UI_PORT:-8233}"

down: ## Stop everything that "make up" and the tests started
	hack/up stop

tools:
	hack/tools all

# The tests in ./e2e keep the processors busy. The other packages mostly wait for servers, so they run side by side.
test: lint unit ## Install the tools, lint, and run the unit and end-to-end tests
	hack/e2e -tags e2e -timeout 45m ./e2e
	hack/e2e -tags e2e -timeout 45m -p 3 $$($(ENV) hack/tagged e2e | grep -vx ./e2e)

# Installing the tools waits for the network while vet uses the CPU, so the two run in parallel. The compiler and the
# linters are given more memory, so that they spend less of their time collecting garbage.
lint: export GOGC = 400
lint: export GOMEMLIMIT = 4GiB
# golangci-lint caches each finding with its file's absolute path, so a cache that two checkouts share reports the other's files.
lint: export GOLANGCI_LINT_CACHE = $(HOME)/.cache/golangci-lint$(CURDIR)
lint: ## Check the Go code, the scripts, the safeguards' list, the reference, the last release's examples, Compose files and alerts
	hack/safeguards --check
	hack/tools all & vetted=0; $(ENV) go vet -tags $(TAGS) ./... || vetted=$$?; wait $$!; exit $$vetted
	$(ENV) golangci-lint run --build-tags $(TAGS) ./...
	$(ENV) cd examples/go && go vet ./... && golangci-lint run ./...
	$(ENV) workflowcheck -test=false -config .workflowcheck.yaml ./workflows/...
	shellcheck -x -e SC2016 $$(grep -rlE '^(#!.*sh$$|# shellcheck shell=)' .ci hack deploy examples)
	$(ENV) go run ./cmd/drydock/internal/reference bin/reference
	diff -ru docs/reference bin/reference || { echo 'docs/reference is stale; run "make reference"' >&2; exit 1; }
	hack/released-examples
	$(ENV) for file in docker-compose.yaml examples/*/*compose.yaml; do POSTGRES_PASSWORD=x DRYDOCK_IMAGE=x DRYDOCK_CONFIG=./x DRYDOCK_KUBECONFIG=./x \
		compose -f $$file config --quiet; done
	promtool test rules examples/alerts_test.yaml

# The race detector needs its own build of every dependency. So it only gets the executors and the gate, which have most of
# the goroutines, and import neither SQLite nor the clients of Kubernetes, Temporal and Helm.
unit: CONCURRENT = $(foreach name,cache claim postgres progress registry,./internal/$(name)/...)
unit: ## Unit tests, with the race detector for the executors and the gate; they need no root and no servers
	$(ENV) CGO_ENABLED=1 hack/gotest -race $(CONCURRENT)
	$(ENV) hack/gotest $$(go list ./... | grep -vxFf <(go list $(CONCURRENT)))

race: ## All unit tests with the race detector
	$(ENV) CGO_ENABLED=1 hack/gotest -race ./...

e2e: tools ## End-to-end tests that match RUN, verbosely
	VERBOSE=1 hack/e2e -tags e2e -timeout 45m -run '$(RUN)' $$($(ENV) hack/tagged e2e)

faults: tools ## The whole fault matrix, the longer scenarios and those on three nodes, or those that match RUN
	hack/tools newest
	hack/tools faults
	NODES=1 VERBOSE=1 hack/e2e -tags e2e,faults -timeout 3h -run '$(RUN)' ./e2e ./internal/postgres ./internal/program
	hack/e2e-nodes '$(RUN)'

buckets: tools ## Every store of the collector's tests in SeaweedFS, faults on a bucket for SOAK_DURATION, and the protocol's model
	hack/tools servers
	$(ENV) hack/gotest -tags e2e,faults -count 1 -timeout 30m ./internal/registry/objectstore/...
	$(ENV) hack/gotest -tags e2e,faults -count 1 -timeout 30m -run '^TestRegistryRepair' ./internal/registry
	$(ENV) EVERY_STORE=1 hack/gotest -tags e2e -count 1 -timeout 1h ./internal/registry
	$(ENV) VERBOSE=1 hack/gotest -tags e2e,faults -count 1 -timeout 0 -run Bucket ./soak
	hack/model

safeguards: ## Take away each safeguard that matches RUN in turn, and see a test fail
	hack/safeguards '$(RUN)'

soak: tools ## Ten minutes of pushes, collections and kills, or SOAK_DURATION
	$(ENV) SOAK_DURATION=$${SOAK_DURATION:-10m} VERBOSE=1 hack/gotest -tags e2e -count 1 -timeout 0 ./soak

bench: tools ## The benchmarks that match RUN, each beside its peer
	VERBOSE=1 PARALLEL=1 hack/e2e -tags e2e,bench -timeout 3h -run '$(RUN)' -bench '$(RUN)' -benchtime 1x ./bench

reference: ## Rewrite docs/reference and deploy/worker.schema.json from the code
	$(ENV) go run ./cmd/drydock/internal/reference docs/reference
	$(ENV) go run ./cmd/drydock config schema >deploy/worker.schema.json

dist: ## Static binaries with checksums, in dist/
	rm -rf dist
	$(ENV) for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -ldflags '-s -w' -o dist/drydock-$${platform/\//-} ./cmd/drydock; \
	done
	cd dist && sha256sum drydock-* >SHA256SUMS
