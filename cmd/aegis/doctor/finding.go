package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"aegis/cmd/aegis/cli"
)

type status string

const (
	passed status = "ok"
	warned status = "warn"
	failed status = "fail"
)

// finding is the outcome of one check. Any that did not pass has a remedy, in one of its two texts.
type finding struct {
	Check  string `json:"check"`
	Status status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

func pass(check, detail string) finding         { return finding{check, passed, detail, ""} }
func warn(check, detail, remedy string) finding { return finding{check, warned, detail, remedy} }
func fail(check, detail, remedy string) finding { return finding{check, failed, detail, remedy} }

// failEach makes a finding of each line of an error that lists several problems.
func failEach(check string, err error, remedy string) []finding {
	var findings []finding
	for line := range strings.SplitSeq(err.Error(), "\n") {
		findings = append(findings, fail(check, line, ""))
	}
	findings[len(findings)-1].Remedy = remedy
	return findings
}

// report shows each finding as it comes, and keeps them all.
type report struct {
	screen   io.Writer
	findings []finding
}

func (r *report) add(findings ...finding) {
	for _, f := range findings {
		fmt.Fprintf(r.screen, "%-4s  %-11s  %s\n", f.Status, f.Check, cli.Printable(f.Detail))
		if f.Remedy != "" {
			fmt.Fprintf(r.screen, "%19sRemedy: %s\n", "", cli.Printable(f.Remedy))
		}
	}
	r.findings = append(r.findings, findings...)
}

func (r *report) conclude(out io.Writer, asJSON bool) error {
	ok := !slices.ContainsFunc(r.findings, func(f finding) bool { return f.Status == failed })
	if asJSON {
		if err := cli.PrintJSON(out, map[string]any{"ok": ok, "findings": r.findings}); err != nil {
			return err
		}
	}
	if !ok {
		return cli.ErrFailed
	}
	return nil
}
