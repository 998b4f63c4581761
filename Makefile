PREFIX ?= /usr/local
GO ?= go

.PHONY: build demo test chaos bench lint install clean

build:
	CGO_ENABLED=0 $(GO) build -o bin/hailring ./cmd/node

demo: build
	@exec bin/hailring demo

# The race detector needs a C compiler; without one the tests run unchecked.
RACE := $(if $(filter 1,$(shell $(GO) env CGO_ENABLED)),-race)

test:
	$(GO) test $(RACE) -timeout 12m ./...

chaos:
	$(GO) run ./scripts/chaos $(CHAOS_FLAGS)

bench: build
	$(GO) run ./scripts/bench -binary bin/hailring $(BENCH_FLAGS)

lint:
	$(GO) vet ./...
	golangci-lint run ./...

install: build
	install -d $(DESTDIR)$(PREFIX)/bin
	install -m 755 bin/hailring $(DESTDIR)$(PREFIX)/bin/hailring

clean:
	rm -rf bin dist
