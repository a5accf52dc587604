.PHONY: stress floods soak fuzz

SOAK ?= 30m
FUZZTIME ?= 10m

stress: test-tools
	go test -tags stress -count=1 -timeout 30m -run 'SIGKILL|Flood' -v ./test/system

floods: test-tools
	go test -tags stress -run '^$$' -bench 'Floods|LongLine' -benchtime 1x ./test/system

soak: test-tools
	go test -tags stress -timeout 0 -run '^$$' -bench Soak -benchtime 1x ./test/system -soak $(SOAK)

fuzz:
	git grep -E '^func Fuzz' -- '*_test.go' | sed -E 's|(.*)/[^/]*:func (\w+).*|\1 \2|' | while read -r package target; do \
		go test ./$$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x || exit; \
	done
