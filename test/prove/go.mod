module aegis/test/prove

go 1.26.0

require (
	github.com/go-json-experiment/json v1.27.2
	golang.org/x/sync v0.25.0
	golang.org/x/tools v0.54.0
)

require golang.org/x/mod v0.44.0 // indirect
