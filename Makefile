# Fetched programs: the agents under test, and the linter.
export AUDIT_TEST_TOOLS ?= $(CURDIR)/.tools

LINT_VERSION := v2.15.0
LINT := $(AUDIT_TEST_TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
# Results are never cached: the go command cannot see that a test depends on the binary.
TEST := go test -count=1 -timeout=30m $(TESTFLAGS)

PREFIX ?= $(HOME)/.local

.PHONY: build demo install dist test test-all test-race agents bench soak lint clean

# A static binary runs on any distribution, and starts sooner: three times for a session, once for each hook.
ifneq ($(wildcard $(shell $(CC) -print-file-name=libc.a)),)
STATIC := -tags=netgo,osusergo,sqlite_omit_load_extension -ldflags='-linkmode=external -extldflags=-static'
endif

BIN ?= bin
build:
	CGO_ENABLED=1 go build -trimpath $(STATIC) -o $(BIN)/ ./cmd/audit

demo: build
	@PATH="$(abspath $(BIN)):$$PATH" docs/demo.sh

install: build
	packaging/install $(BIN)/audit "$(PREFIX)" "$(DESTDIR)"

dist: build
	packaging/dist $(BIN)/audit dist

# Needs only Go and a C compiler.
test:
	$(TEST) ./...

# Also the tests that need other programs: see .ci/packages.
test-all: agents
	$(TEST) -tags=programs ./...

test-race:
	AUDIT_TEST_RACE=1 $(TEST) -race ./...

agents:
	integration/agents/install

# Takes about 25 minutes, and 10 GB under TMPDIR. BENCH=Tracing runs a part.
BENCH ?= .
bench: agents
	go test -tags=bench -timeout=3h -run='^$$' -bench='$(BENCH)' -benchtime=1x ./integration/bench

# Ten minutes of 50 sessions at once, with random kills and prunes.
soak:
	$(TEST) -tags=soak -v -run=Soak ./integration/release

lint: $(LINT)
	go vet -tags=programs,bench,soak ./...
	CGO_ENABLED=0 GOARCH=arm64 go vet ./...
	CGO_ENABLED=0 GOOS=darwin go vet ./...
	go mod tidy -diff
	$(LINT) run

$(LINT):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean:
	rm -rf bin dist
