PREFIX ?= /usr/local
GO ?= go
TSC ?= npx --yes --package typescript@7.1.2 tsc
# Some shells pass PREFIX=~/.local with its tilde unexpanded.
BINDIR = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))/bin

.PHONY: build demo test chaos simtest bench lint lint-js install uninstall clean

# Go's own stamp is missing in a worktree, and wherever GOFLAGS has -buildvcs=false.
VERSION ?= $(if $(wildcard .git),$(shell git describe --tags --long --always --dirty --abbrev=12 2>/dev/null))

build:
	CGO_ENABLED=0 $(GO) build -ldflags "-X main.version=$(VERSION)" -o bin/hailring ./cmd/node

demo: build
	@exec bin/hailring demo

# The race detector needs a C compiler; without one the tests run unchecked.
# The tag keeps Pebble on the same Go codec as the binary.
RACE = $(if $(filter 1,$(shell $(GO) env CGO_ENABLED)),-race -tags=pebblegozstd)

# These compute on one goroutine, or run whole days on virtual time. The detector would make them ten times slower.
# With the detector, rawconn does nothing.
UNRACED = /(dispatch|geo|ring|rawconn|simtest|simulate|tripfile|osmfile|fencefile)(/|$$)

# Several packages run the binary. Built first, it is compiled only once.
test: build
	CGO_ENABLED=0 $(GO) test -vet=off $$($(GO) list ./... | grep -E '$(UNRACED)')
	$(GO) test $(RACE) -vet=off -p 3 -timeout 12m $$($(GO) list ./... | grep -vE '$(UNRACED)')

chaos:
	$(GO) run ./scripts/chaos $(CHAOS_FLAGS)

simtest:
	$(GO) test ./internal/test/simtest -vet=off -count 1 -timeout 0 -run Simulation -v -seeds 100 $(SIMTEST_FLAGS)

bench: build
	$(GO) run ./scripts/bench -binary bin/hailring $(BENCH_FLAGS)

# With the tests' flags, these reuse what the tests compiled.
lint: lint-js
	$(GO) vet $(RACE) ./...
	GOFLAGS="$(GOFLAGS) $(RACE)" golangci-lint run ./...

# The console's files are served as written, so this checks their JSDoc types and builds nothing.
lint-js:
	$(TSC) --project internal/edge/console

# sudo often hides Go; then this installs what an earlier `make` built.
install: $(if $(shell command -v $(GO) 2>/dev/null),build)
	install -d "$(BINDIR)"
	install -m 755 bin/hailring "$(BINDIR)/hailring"

uninstall:
	rm -f "$(BINDIR)/hailring"

clean:
	rm -rf bin dist
