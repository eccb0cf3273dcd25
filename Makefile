GOTESTSUM     := go run gotest.tools/gotestsum@v1.13.0
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
# The cloud sinks' clients and Iceberg's libraries are most of what is compiled and linked. Their own packages are tested all the same.
LEAN := -tags nobigquery,nosnowflake,noiceberg
WITH_ICEBERG := -tags nobigquery,nosnowflake,stack
DEMO := nobigquery,nosnowflake,noiceberg,nopostgres,noaws
# The scenarios that take longest. `make test-long` runs them, so that `make test` stays quick.
LONG := /e2e/(check|limits|policy|source|spine|tables)$$
# `make lint` vets all code once. `go test` would do it again for each set of tags.
BY_PACKAGE := $(GOTESTSUM) --format pkgname -- -vet=off
BY_TEST    := $(GOTESTSUM) --format testname -- -vet=off

.PHONY: build demo test test-long test-race test-stack test-iceberg test-warehouses test-release test-compat chaos bench lint dist

build: ## bin/driftgate
	go build -o bin/driftgate ./cmd/driftgate

demo: ## the whole story, with nothing else to install; it builds only what that needs
	go build -tags $(DEMO) -ldflags "-s -w" -o bin/demo/driftgate ./cmd/driftgate
	@bin/demo/driftgate demo $(ARGS)

test: ## the quick tests, which need no Java or Python; it ends by listing those that lacked a service
	$(BY_PACKAGE) $(LEAN) -timeout 15m -p 3 -parallel 4 $$(go list $(LEAN) ./... | grep -Ev '$(LONG)')
	@echo "Left out: the long scenarios (make test-long), the race detector (make test-race), real Kafka and Debezium (make test-stack, chaos), Iceberg with other engines (make test-iceberg), the emulators (make test-warehouses), installing (make test-release), upgrading (make test-compat)."

test-long: ## the long scenarios, which need no more than the quick tests
	$(BY_PACKAGE) $(LEAN) -timeout 15m -p 3 -parallel 4 $$(go list $(LEAN) ./... | grep -E '$(LONG)')

test-race: ## the race detector, on the packages that run goroutines and on the daemon as a whole
	$(BY_PACKAGE) $(LEAN) -race -short -timeout 15m -parallel 4 \
		./processor/... ./sources/... ./registry ./sinks/postgres ./sinks/duckdb ./sinks/internal/... \
		./internal/alerts ./internal/daemon ./internal/cli ./internal/e2e/routine
	$(BY_PACKAGE) $(LEAN) -race -timeout 15m ./sinks/iceberg -run "Churn/format_2|Suite/format_3/(Concurrent|ReadRow|Frozen)"

test-stack: ## real Kafka, Kafka Connect, Debezium, PostgreSQL 15 and 18, MySQL and MariaDB
	scripts/install-stack.sh
	$(BY_TEST) -count 1 -timeout 15m -p 1 -tags stack ./internal/stacktest
	$(BY_TEST) -count 1 $(LEAN),stack ./sources/kafka ./internal/e2e/source ./internal/e2e/check -run "RealKafka|MySQL|Alembic|Workflow"
	scripts/with-postgres-18.sh $(BY_PACKAGE) -count 1 $(LEAN) -parallel 4 ./sinks/postgres ./internal/e2e/source ./internal/e2e/check -run "Suite|View|EveryType|Doctor|CannotShow"

# DRIFTGATE_TEST_SINK runs the other sinks' scenarios on Iceberg, except those that need SQL in the warehouse. Here it is those with captures.
test-iceberg: ## Iceberg's REST catalog and MinIO, with PyIceberg and Iceberg's Java library as the readers
	scripts/install-stack.sh
	$(BY_TEST) -count 1 -timeout 15m $(WITH_ICEBERG) ./sinks/iceberg ./internal/e2e/lake -run "OtherEngines|Lake"
	DRIFTGATE_TEST_SINK=iceberg $(BY_PACKAGE) -count 1 -timeout 15m $(WITH_ICEBERG) -parallel 4 ./internal/e2e/tables ./internal/e2e/types
	DRIFTGATE_TEST_SINK=iceberg $(BY_PACKAGE) -count 1 -timeout 15m $(WITH_ICEBERG) -parallel 4 ./internal/e2e/policy -run Captured

test-warehouses: ## Snowflake and BigQuery, on their emulators
	scripts/install-emulators.sh
	$(BY_PACKAGE) -count 1 -timeout 15m -tags warehouses ./sinks/bigquery ./sinks/snowflake ./internal/e2e/warehouses

test-release: ## go install, the archive and the library, from a clone of HEAD
	go mod graph >/dev/null # fetches the go.mod files that a user of the library needs
	$(BY_TEST) -count 1 -timeout 15m -tags release ./internal/e2e/release

test-compat: ## the Go API, the commands and the stored data of the last release, against the working tree
	$(BY_TEST) -count 1 -timeout 15m -parallel 4 -tags compat ./internal/e2e/compat

chaos: ## a short fault campaign; ARGS="-faults 200 -seed 2" runs a longer one
	scripts/install-stack.sh
	go test -vet=off -count 1 -timeout 2h -tags stack ./internal/chaos -v $(ARGS)

bench: ## about 40 minutes; ARGS="-bench Gate -rounds 1" runs less
	scripts/install-stack.sh peers
	go test -tags stack ./internal/bench -run '^$$' -bench . -benchtime 1x -timeout 2h $(ARGS)
	$(if $(ARGS),,go test -tags stack ./sinks/iceberg -run '^$$' -bench ReadAfterCommits -benchtime 1x)

lint: export GOGC = 400
# The linter caches findings with their paths, so two checkouts cannot share a cache.
lint: export GOLANGCI_LINT_CACHE = $(HOME)/.cache/driftgate/lint-cache$(CURDIR)
lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go build ./...
	CGO_ENABLED=0 go build $(LEAN) -o /dev/null ./cmd/driftgate
	go vet -tags stack,warehouses,release,compat ./...
	$(GOLANGCI_LINT) run ./...

dist: ## dist/driftgate_VERSION_OS_ARCH.tar.gz
	scripts/dist.sh
