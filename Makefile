PREFIX ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo development)
GOLANGCI_LINT_VERSION := v2.15.0

.DEFAULT_GOAL := build
.PHONY: build install demo test lint test-tools

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X aegis/gate/parts.version=$(VERSION)' -o bin/ ./cmd/aegisd ./cmd/aegis
	@touch bin/aegis

# Not through build, so that `make && sudo make install` needs no Go on root's path.
bin/aegis: go.mod go.sum $(shell find boards cmd gate gpio journal kernel rules tpm -type f)
	@$(MAKE) --no-print-directory build

install: bin/aegis
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/aegisd bin/aegis '$(DESTDIR)$(PREFIX)/bin'

demo:
	@.ci/need mosquitto:mosquitto mosquitto_pub:mosquitto-clients swtpm:swtpm
	@$(MAKE) --no-print-directory build
	bin/aegis demo

test-tools:
	@.ci/need mosquitto:mosquitto mosquitto_pub:mosquitto-clients swtpm:swtpm swipl:swi-prolog-nox \
		gcc:gcc /usr/include/stdio.h:libc6-dev openssl:openssl tmux:tmux

# One package at a time: the gates under test halt if they are kept from running.
test: test-tools
	go test -race -count=1 -p 1 -timeout 30m ./...

LINTER := $(CURDIR)/.cache/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
$(LINTER):
	GOBIN='$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

lint: $(LINTER)
	@.ci/need shellcheck:shellcheck
	for module in $$(git ls-files '*go.mod'); do \
		(cd $$(dirname $$module) && go vet -tags board,outside,stress ./... && '$(LINTER)' run ./...) || exit; \
	done
	git grep -lE '^#!.*(/| )(ba)?sh$$' -- ':!*.go' ':!*.md' | xargs shellcheck

include $(wildcard boards/boards.mk test/*/*.mk)
