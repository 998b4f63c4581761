PREFIX ?= /usr/local
GO ?= go
# Some shells pass PREFIX=~/.local with its tilde unexpanded.
BINDIR = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))/bin

.PHONY: build demo test chaos simtest bench lint install uninstall clean

build:
	CGO_ENABLED=0 $(GO) build -o bin/hailring ./cmd/node

demo: build
	@exec bin/hailring demo

# The race detector needs a C compiler; without one the tests run unchecked.
# The tag keeps Pebble on the same Go codec as the binary.
RACE = $(if $(filter 1,$(shell $(GO) env CGO_ENABLED)),-race -tags=pebblegozstd)

# Several packages run the binary. Built first, it is compiled only once.
test: build
	$(GO) test $(RACE) -vet=off -p 3 -timeout 12m ./...

chaos:
	$(GO) run ./scripts/chaos $(CHAOS_FLAGS)

simtest:
	$(GO) test ./internal/test/simtest -vet=off -count 1 -timeout 0 -run Simulation -v -seeds 100 $(SIMTEST_FLAGS)

bench: build
	$(GO) run ./scripts/bench -binary bin/hailring $(BENCH_FLAGS)

# With the tests' flags, these reuse what the tests compiled.
lint:
	$(GO) vet $(RACE) ./...
	GOFLAGS="$(GOFLAGS) $(RACE)" golangci-lint run ./...

# sudo often hides Go; then this installs what an earlier `make` built.
install: $(if $(shell command -v $(GO) 2>/dev/null),build)
	install -d "$(BINDIR)"
	install -m 755 bin/hailring "$(BINDIR)/hailring"

uninstall:
	rm -f "$(BINDIR)/hailring"

clean:
	rm -rf bin dist
