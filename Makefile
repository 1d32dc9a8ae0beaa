GOLANGCI_VERSION := v2.15.0
GOLANGCI := .cache/bin/golangci-lint-$(GOLANGCI_VERSION)

PLUGINS := smt zeebe-mapper amqp-decoder http-sink http-source search-sink
WASM := GOOS=wasip1 GOARCH=wasm
WASM_BUILD := $(WASM) go build -buildmode=c-shared -trimpath -buildvcs=false -ldflags=-buildid=
GUESTS := ./abi/... ./plugins/... ./examples/shipping-v1 ./examples/shipping-v2 ./internal/scaffold/templates/...

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST := dist

# Everything is built as it is shipped, so tests and packages share what is compiled.
export CGO_ENABLED := 0
export GOFLAGS := $(GOFLAGS) -trimpath

.PHONY: build dist fuzz demo test test-race test-real soak bench bench-workers bench-plugins lint lint-sdks generate reference check-generated

build: ## Build bin/ferrule.
	go build -o bin/ferrule ./cmd/ferrule

dist: ## Write an archive for each platform to dist/, and their checksums.
	rm -f $(DIST)/ferrule-*.tar.gz
	$(foreach p,$(PLATFORMS),$(call archive,$(p),ferrule-$(subst /,-,$(p))) &&) true
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) ferrule-*.tar.gz > SHA256SUMS

archive = GOOS=$(patsubst %/,%,$(dir $(1))) GOARCH=$(notdir $(1)) go build -ldflags='-s -w' -o $(DIST)/$(2)/ferrule ./cmd/ferrule && \
	cp -R LICENSE README.md CHANGELOG.md docs examples $(DIST)/$(2) && tar -czf $(DIST)/$(2).tar.gz -C $(DIST) $(2) && rm -r $(DIST)/$(2)

demo: build ## Send orders to the Zeebe stand-in, and preview, push and roll back a plugin while they flow.
	go run ./examples/demo bin/ferrule

test: ## Run the tests that need only Go.
	go test ./...

# The detector makes wazero ten times as slow, so that is not instrumented. With intrinsics off, its atomics still order what they should.
# Left out is what spends its time on starting plugins or in the Go tool, and `test` leaves the plugins compiled.
UNRACED := -e /meter -e /oracle -e /apicheck
UNRACED_TESTS := JaywaysKeys|AThousandSwaps|AWideStruct|AMisbehavingPlugin|AllProblems|TestScripts|GettingStarted

test-race: test ## Run them under the race detector, which needs a C compiler.
	CGO_ENABLED=1 go test -race -gcflags='github.com/tetratelabs/wazero/...=-race=false -d=ssa/intrinsics/off' -timeout 15m \
		-skip '$(UNRACED_TESTS)' $$(go list ./... | grep -v $(UNRACED))

test-real: ## Run the tests against real peers, which need Java 17 or later, Maven, micromamba, npm, clang, lld and Chromium.
	go test -tags real -run '^TestReal' -count=1 -p 2 -timeout 20m ./...

SEED := 1
FAULTS := 200
RESTARTS := 10
ROLLOUTS := 200
SOAK := go test -tags real ./internal/testing/faults -count=1 -v

soak: ## Run every connector through FAULTS faults, exactly-once copies through RESTARTS restarts of Kafka, and a cluster through ROLLOUTS rounds of rollouts. It needs Java, Maven and micromamba.
	$(SOAK) -run TestRealDelivery -timeout $$((20 + 2 * $(FAULTS)))m -seed $(SEED) -faults $(FAULTS) -outage 1m
	$(SOAK) -run TestRealBrokerRestarts -timeout $$((20 + 20 * $(RESTARTS)))m -seed $(SEED) -restarts $(RESTARTS) -outage 50s
	$(SOAK) -run TestRealRollouts/soak -timeout $$((10 + $(ROLLOUTS) / 4))m -seed $(SEED) -rollouts $(ROLLOUTS)

RECORDS := 1000000
ROUNDS := 3
ONLY := .

bench: bench-workers bench-plugins ## Measure everything in docs/performance.md's table, on Linux, with the tools of test-real.

bench-workers: ## Run Ferrule and Kafka Connect side by side. RECORDS, ROUNDS and ONLY make it shorter.
	go test -tags real ./internal/testing/bench -run '^$$' -bench 'SideBySide/($(ONLY))' -benchtime 1x -timeout 0 -records $(RECORDS) -rounds $(ROUNDS)

bench-plugins: ## Measure the sandbox in each guest language and through Extism, a swap, and how time grows with a record.
	go test -tags real -run '^$$' -bench . ./host/internal/sandbox
	go test -run '^$$' -bench . -benchtime 10x ./host

fuzz: ## Run each fuzz target for FUZZTIME, which is 5m unless it is set.
	.ci/fuzz

# `unused` does not know that go:wasmexport uses a function, so only the native run has it.
lint: $(GOLANGCI) lint-sdks ## Lint and type-check everything, also as WebAssembly.
	go mod tidy -diff
	go vet -tags real ./...
	$(WASM) go vet $(GUESTS)
	$(WASM) go vet -tags core ./plugins/smt
	$(GOLANGCI) run ./...
	$(WASM) $(GOLANGCI) run --tests=false --disable unused $(GUESTS)

lint-sdks: ## Lint the Rust, AssemblyScript and C SDKs, which needs micromamba, npm, clang, clang-tidy and clang-format.
	.ci/lint-sdks

$(GOLANGCI):
	GOBIN=$(CURDIR)/.cache/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
	mv .cache/bin/golangci-lint $@

generate: ## Rebuild the bundled plugins, and the projects that `ferrule plugin new` hands out.
	go run ./internal/scaffold/pack
	$(foreach p,$(PLUGINS),$(WASM_BUILD) -o internal/assets/$(p).wasm ./plugins/$(p) &&) true
	$(WASM_BUILD) -tags core -o internal/assets/smt-core.wasm ./plugins/smt
	go run ./internal/assets/sum

reference: generate ## Write docs/reference.md from what the code and the plugins say of themselves.
	go test ./cmd/ferrule -run TestReference -update

check-generated: generate ## Fail when those are stale, or not committed. `test` sees to the reference.
	git diff --exit-code --stat -- internal/assets
	! git ls-files --others --exclude-standard internal/assets | grep .
