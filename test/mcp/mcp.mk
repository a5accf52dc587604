.PHONY: mcp-mission

# The JavaScript here is linted with the tools of examples/verifier.
mcp-mission: ## Drive a rover through `aegis mcp` with the official TypeScript SDK's client
	.ci/need mosquitto:mosquitto swtpm:swtpm node:nodejs npm:npm
	test -d examples/verifier/node_modules || npm ci --prefix examples/verifier
	cd test/mcp && npm ci && PATH="$(CURDIR)/examples/verifier/node_modules/.bin:$$PATH" npm run lint
	go test -count=1 -tags outside -run Outside ./test/mcp
