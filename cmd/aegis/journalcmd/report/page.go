package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"aegis/cmd/aegis/cli"
	"aegis/cmd/aegis/journalcmd/fate"
	"aegis/gate/wire"
	"aegis/journal/receipt"
)

const (
	maxTextBytes    = 2000
	maxClauseLines  = 30
	checksInTheList = 12
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
)

// Heading is what the page says of the evidence as a whole.
type Heading struct {
	Identity receipt.Identity
	// Outcome is "verified", "incomplete" or "failed". Findings explain it, the main one first.
	Outcome  string
	Findings []string
	// Period is empty if the page covers every record.
	Period string
}

// Write renders the page.
func (b *Builder) Write(w io.Writer, heading Heading) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		// Escaping keeps a sender's text from being markup, but not from being invisible or turning the line round.
		"text":  func(v any) string { return cli.Printable(wire.Clip(fmt.Sprintf("%s", v), maxTextBytes)) },
		"words": func(v any) string { return strings.ReplaceAll(fmt.Sprint(v), "_", " ") },
	}).Parse(pageHTML)
	if err != nil {
		return err
	}
	view := pageView{
		Heading: heading, Style: template.CSS(pageCSS), RunsLeftOut: b.runsLeftOut, HaltsLeftOut: b.haltsLeftOut,
		Released: b.fates[fate.Released], Withheld: b.fates[fate.Withheld], MaybeReleased: b.fates[fate.MaybeReleased],
		HaltCount: len(b.halts) + b.haltsLeftOut,
	}
	links := map[uint64]uint64{}
	for _, h := range slices.Backward(b.halts) {
		view.Halts, links[h.MsgID] = append(view.Halts, h.view()), h.MsgID
	}
	for _, r := range b.runs {
		view.Runs = append(view.Runs, r.view(links))
	}
	return page.Execute(w, view)
}

type pageView struct {
	Heading
	Style                                        template.CSS
	Released, Withheld, MaybeReleased, HaltCount int
	Runs                                         []runView
	Halts                                        []haltView
	RunsLeftOut, HaltsLeftOut                    int
}

type runView struct {
	Began, Length, Ending, Note string
	Phases                      []phaseView
}

type phaseView struct {
	Percent, Width float64
	Running, Halt  bool
	Title          string
	// Link is the msg_id of a halt that the page shows in detail.
	Link uint64
}

func (r *run) view(links map[uint64]uint64) runView {
	beganNs, endedNs := r.phases[0].MonoNs, r.last.MonoNs
	v := runView{Began: clockTime(r.first.Timestamp, r.stepped), Length: length(endedNs - r.first.MonoNs), Ending: r.ending}
	if r.stepped != 0 {
		v.Note = "The clock read " + clockTime(r.first.Timestamp, 0) + " then, and was set later. "
	}
	if r.cut {
		v.Note += "The bar shows only the last " + length(endedNs-beganNs) + "."
	}
	percent := func(atNs int64) float64 {
		share := float64(atNs-beganNs) / float64(max(1, endedNs-beganNs))
		return math.Round(1e4*min(max(share, 0), 1)) / 100
	}
	for i, p := range r.phases {
		untilNs := endedNs
		if i+1 < len(r.phases) {
			untilNs = r.phases[i+1].MonoNs
		}
		drawn := phaseView{Percent: percent(p.MonoNs), Width: percent(untilNs) - percent(p.MonoNs), Running: p.running, Halt: p.Kind == receipt.KindHalt, Link: links[p.MsgID]}
		state := "halted"
		if p.running {
			state = "running"
		}
		drawn.Title = strings.Join(strings.Fields(fmt.Sprintf("%s for %s after #%d %s %s %s", state, length(untilNs-p.MonoNs), p.MsgID, p.Kind, p.Cause, p.Sender)), " ")
		v.Phases = append(v.Phases, drawn)
	}
	if r.brokenBy != nil {
		v.Phases = append(v.Phases, phaseView{Percent: 100, Halt: true, Title: r.brokenBy.Reason, Link: links[r.brokenBy.MsgID]})
	}
	return v
}

type haltView struct {
	fate.Entry
	Title, When, ClockRead string
	LastRecord, Reset      string
	// Crash is set if the lead-up ends at the last record and not at the halt.
	Crash            bool
	Clause           []sourceLine
	Readings, States []string
	Chart            *chart
	// PlottedCommands is set if the plots had no room for every command of the lead-up.
	PlottedCommands  int
	Commands, Checks []row
}

type sourceLine struct {
	Number int
	Text   string
}

// A row is a command or a refused check.
type row struct {
	MsgID                      uint64
	Before, Sender, Name, Args string
	Fate                       fate.Fate
	Reason                     string
}

func (h *halt) view() haltView {
	v := haltView{
		Entry: h.Entry, Title: cmp.Or(h.Cause, string(h.Kind)), When: clockTime(h.Timestamp, 0),
		Crash: h.Kind != receipt.KindHalt, Clause: decidingClause(h.rules, h.Cause, h.Reason), Chart: h.chart(),
	}
	if h.run != nil && h.run.stepped != h.stepped {
		v.When, v.ClockRead = clockTime(h.Timestamp, h.run.stepped-h.stepped), v.When
	}
	if last := h.lastBefore; last != nil {
		v.LastRecord = fmt.Sprintf("%s, msg_id %d", clockTime(last.Timestamp, 0), last.MsgID)
	}
	if h.reset != nil {
		v.Reset = h.describeReset()
	}
	readings, states := members[reading](h.Readings), members[*float64](h.Holds)
	for _, name := range slices.Sorted(maps.Keys(readings)) {
		value, _ := json.Marshal(readings[name].Value) // it was just decoded
		v.Readings = append(v.Readings, fmt.Sprintf("%s = %s, %.0f ms old", name, value, readings[name].AgeMs))
	}
	for _, term := range slices.Sorted(maps.Keys(states)) {
		if ms := states[term]; ms != nil {
			term += fmt.Sprintf(" for %.0f ms", *ms)
		}
		v.States = append(v.States, term)
	}
	if h.crowded {
		v.PlottedCommands = len(h.commands)
	}
	for _, c := range newest(h.commands, commandsInTheList) {
		v.Commands = append(v.Commands, row{MsgID: c.MsgID, Before: length(h.endNs - c.MonoNs), Sender: c.Sender, Name: c.Intent, Args: string(c.Args), Fate: c.Fate})
	}
	for _, s := range h.samples {
		if s.Check != "" {
			v.Checks = append(v.Checks, row{Before: length(h.endNs - s.MonoNs), Sender: s.Sender, Name: s.Check, Args: string(s.Args), Reason: s.Reason})
		}
	}
	v.Checks = newest(v.Checks, checksInTheList)
	return v
}

// describeReset puts the sender's own words last, so that they cannot pass for the gate's.
func (h *halt) describeReset() string {
	r := h.reset
	text := "at " + clockTime(r.Timestamp, 0)
	if r.Boot == h.Boot {
		text = length(r.MonoNs-h.MonoNs) + " later"
	}
	text += fmt.Sprintf(", msg_id %d", r.MsgID)
	if r.Sender != "" {
		text += ", from " + r.Sender
	}
	if r.Forgot != nil {
		text += ", forgetting " + strings.Join(r.Forgot, ", ")
	}
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	return text
}

func newest[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

var citedLine = regexp.MustCompile(`^[^:"]+:(\d+):`)

// decidingClause returns the clause that a reason cites, with the comment above it.
func decidingClause(rules, cause, reason string) []sourceLine {
	// Any other reason may be a sender's text, which must not put a rule in the frame.
	if !slices.Contains([]wire.Cause{wire.CauseDenied, wire.CauseRuleError, wire.CauseMustStop}, wire.Cause(cause)) {
		return nil
	}
	cited := citedLine.FindStringSubmatch(reason)
	if cited == nil {
		return nil
	}
	lines := strings.Split(strings.NewReplacer("\r", "", "\t", "    ").Replace(rules), "\n")
	first, err := strconv.Atoi(cited[1])
	if err != nil || first < 1 || first > len(lines) || rules == "" {
		return nil
	}
	for first > 1 && strings.HasPrefix(lines[first-2], "%") {
		first--
	}
	var clause []sourceLine
	for i, text := range lines[first-1 : min(len(lines), first-1+maxClauseLines)] {
		clause = append(clause, sourceLine{first + i, text})
		if code, _, _ := strings.Cut(text, "%"); strings.HasSuffix(strings.TrimSpace(code), ".") {
			break
		}
	}
	return clause
}

func clockTime(timestamp string, correction time.Duration) string {
	t, err := time.Parse(time.RFC3339, timestamp)
	if err != nil {
		return timestamp
	}
	return t.Add(correction).UTC().Format("2006-01-02 15:04:05.000")
}

func length(ns int64) string {
	if d := time.Duration(max(0, ns)); d >= time.Minute {
		return d.Round(time.Second).String()
	}
	return fmt.Sprintf("%.3f s", time.Duration(max(0, ns)).Seconds())
}
