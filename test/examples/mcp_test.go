package examples

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"aegis/gate/auth"
	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/test/rig"
)

// newPlannedRobot returns a robot on a broker, and the arguments that serve it by MCP.
func newPlannedRobot(t testing.TB, o rig.Options) (*rig.Robot, []string) {
	o.Broker = rig.NewBroker(t)
	r := rig.NewRobot(t, o)
	return r, r.Enrol("planner", auth.RightIntent).Flags("mcp", "--identity", r.Path("identity.json"))
}

// model is an MCP client of a running `aegis mcp`.
type model struct {
	*mcp.ClientSession
	t      testing.TB
	server *exec.Cmd
}

func connect(r *rig.Robot, flags ...string) *model {
	m := &model{t: r.T, server: r.Command("aegis", flags...)}
	var err error
	m.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(r.T.Context(), &mcp.CommandTransport{Command: m.server}, nil)
	rig.Must(r.T, err)
	return m
}

// begin makes a call, whose result or error comes as text.
func (m *model) begin(ctx context.Context, tool, args string) <-chan string {
	said := make(chan string, 1)
	go func() {
		result, err := m.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(args)})
		if err != nil {
			said <- err.Error()
			return
		}
		said <- fmt.Sprintf("%s error=%v", result.Content[0].(*mcp.TextContent).Text, result.IsError)
	}()
	return said
}

func (m *model) want(tool, args string, texts ...string) {
	m.t.Helper()
	wantIn(m.t, <-m.begin(rig.Context(m.t), tool, args), texts...)
}

func (m *model) awaitTools(want ...string) {
	m.t.Helper()
	rig.Await(m.t, fmt.Sprint("the tools ", want), func() bool {
		var names []string
		for tool, err := range m.Tools(rig.Context(m.t), nil) {
			rig.Must(m.t, err)
			names = append(names, tool.Name)
		}
		return slices.Equal(names, want)
	})
}

var basicTools = []string{"check", "emergency_stop", "move_backward", "move_forward", "report_status", "stand_still", "status", "turn_left", "turn_right", "wave"}

// moving is a robot whose driver has a command that a model is waiting on.
type moving struct {
	*rig.Robot
	*model
	gate   *rig.Gate
	driver *rig.Peer
	msgID  uint64
	cancel context.CancelFunc
	result <-chan string
}

func startMoving(t *testing.T, extraFlags ...string) *moving {
	r, flags := newPlannedRobot(t, rig.Options{})
	m := &moving{Robot: r, gate: r.Arm(), driver: r.Driver(), model: connect(r, append(flags, extraFlags...)...)}
	tap := r.Tap()
	var ctx context.Context
	ctx, m.cancel = context.WithCancel(rig.Context(t))
	m.result = m.begin(ctx, "move_forward", "{}")
	m.msgID = m.driver.Next().Want("command").MsgID
	m.driver.Say(`{"ack":%d}`, m.msgID)
	tap.Next().Want("checked")
	tap.Next().Want("signed")
	return m
}

func TestMCPMoveEndsAsTheRobotDoes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		happen func(*moving)
		want   []string
	}{
		"the driver is done": {func(m *moving) { m.driver.Say(`{"done":%d}`, m.msgID) }, []string{`"done"`, `"msg_id"`, "error=false"}},
		"the driver fails":   {func(m *moving) { m.driver.Say(`{"failed":%d,"reason":"stuck"}`, m.msgID) }, []string{`"halted"`, "stuck", "error=true"}},
		"emergency_stop, with any arguments": {
			func(m *moving) { m.want("emergency_stop", `{"reason":5,"x":[]}`, `"halted"`, "error=false") }, []string{`"halted"`, `"cause":"stop"`, "error=true"},
		},
		"a newer command":    {func(m *moving) { m.Aegis("send", "stand_still").Want(0) }, []string{`"overtaken"`, "error=true"}},
		"the gate is killed": {func(m *moving) { m.gate.Kill() }, []string{`"unknown"`, "error=true"}},
		"the gate freezes":   {func(m *moving) { m.gate.Signal(syscall.SIGSTOP) }, []string{`"unknown"`, "error=true"}},
		"the broker is lost": {func(m *moving) { m.Broker.Kill() }, []string{`"unknown"`, "Do not send it again", "error=true"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := startMoving(t)
			c.happen(m)
			wantIn(t, <-m.result, c.want...)
		})
	}
}

func TestMCPHaltsAMoveThatNobodyWaitsFor(t *testing.T) {
	t.Parallel()
	for name, abandon := range map[string]func(*moving){
		"cancelled":  func(m *moving) { m.cancel() },
		"terminated": func(m *moving) { rig.Must(m.T, m.server.Process.Signal(syscall.SIGTERM)) },
	} {
		t.Run(name, func(t *testing.T) {
			m := startMoving(t)
			abandon(m)
			wantIn(t, m.AwaitHalt(wire.CauseStop).Reason, "gave up on move_forward")
			if result := <-m.result; strings.Contains(result, `"done"`) {
				t.Fatal(result)
			}
		})
	}
	t.Run("overdue", func(t *testing.T) {
		m := startMoving(t, "--longest-move", "4s")
		wantIn(t, <-m.result, `"halted"`, "not done after 4s")
	})
	t.Run("the client dies", func(t *testing.T) {
		r, flags := newPlannedRobot(t, rig.Options{})
		r.Arm()
		driver, client := r.Driver(), rig.Converse(t, r.Command("aegis", flags...))
		client.Say(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
		wantLine(t, client, `"instructions"`)
		client.Say(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		client.Say(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"wave"}}`)
		driver.Next().Want("command")
		client.Close()
		r.AwaitHalt(wire.CauseStop)
	})
}

const onceOnly = `action(lift, [kg:number]).
safe_action(lift(Kg)) :- Kg < 5, \+ holds(lifted).
initiates(lift(_), lifted).
safe_action(emergency_stop).
`

func TestMCPMistakesComeBackAsReasonsAndHaltNothing(t *testing.T) {
	r, flags := newPlannedRobot(t, rig.Options{Rules: onceOnly})
	r.Arm()
	m := connect(r, flags...)
	m.awaitTools("action-emergency_stop", "check", "emergency_stop", "lift", "status")

	for _, args := range []string{`{"kg":9}`, `{"kg":"NaN"}`, `{"kg":null}`, `{}`, `{"kg":1,"fast":true}`} {
		m.want("lift", args, `"not_allowed"`, "Plan again", "error=true")
	}
	for _, args := range []string{`{"kg":1,"kg":9}`, `{"kg":1,"KG":9}`, `{"kg":1e999}`, `[1]`, `{"kg":"` + strings.Repeat("x", 1<<17) + `"}`} {
		m.want("lift", args, `"not_sent"`, "error=true")
	}
	m.want("check", `{"action":"lift","args":{"kg":1}}`, `"allowed"`, "error=false")
	m.want("check", `{"action":"lift","args":{"kg":9}}`, `"not_allowed"`, "error=false")
	m.want("action-emergency_stop", `{}`, `"released"`, "no driver", "error=false")

	// Each would pass a check that was made before the other was sent.
	first, second := m.begin(rig.Context(t), "lift", `{"kg":1}`), m.begin(rig.Context(t), "lift", `{"kg":2}`)
	wantIn(t, <-first+<-second, `"released"`, `"not_allowed"`)
	m.want("status", `{}`, `"state":"running"`, `"lifted"`, `"driver":false`)
	if sent := r.Records(receipt.KindIntent); len(sent) != 2 {
		t.Fatalf("want two intents, got %v", sent)
	}

	m.want("emergency_stop", `{"reason":"a cat"}`, `"halted"`, "a cat")
	m.want("action-emergency_stop", `{}`, `"halted"`, "only a person", "error=true")
}

func TestMCPToolsFollowTheGateThroughRestarts(t *testing.T) {
	t.Parallel()
	r, flags := newPlannedRobot(t, rig.Options{Rules: "safe_action(wave).\n"})
	m := connect(r, flags...)
	m.awaitTools("check", "emergency_stop", "status")
	gate := r.Arm()
	m.awaitTools("check", "emergency_stop", "status", "wave")

	gate.Terminate()
	rig.Await(t, "offline", func() bool { return strings.Contains(<-m.begin(rig.Context(t), "status", `{}`), `"offline"`) })
	m.want("wave", `{}`, `"not_sent"`, "offline")
	r.Write("rules.pl", "safe_action(bow).\n")
	r.Arm()
	m.awaitTools("bow", "check", "emergency_stop", "status")
	r.Tap().Nonce()
	m.want("bow", `{}`, `"released"`)

	r.Tap().Publish(wire.TopicCatalogue, `{"actions":[
		{"name":"Not A Name","schema":{"type":"object"}}, {"name":"list","schema":{"type":"array"}}, {"name":"bare"},
		{"name":"odd","schema":{"type":"object","properties":{"a":{"type":"array","x-mcp-header":5}}}}]}`)
	m.awaitTools("check", "emergency_stop", "odd", "status")
}

func TestMCPSendsNothingWithAnotherRobotsIdentity(t *testing.T) {
	r, flags := newPlannedRobot(t, rig.Options{})
	r.Arm()
	connect(r, append(flags, "--identity", rig.NewRobot(t, rig.Options{}).Path("identity.json"))...).want("wave", `{}`, `"not_sent"`, "identity.json")
	r.Aegis("mcp", "--broker", r.Broker.URL(), "--robot", r.Name).Want(2, "--identity FILE")
}

// TestMCPNeverRepeatsAnIntentWhoseAnswerIsLostOrForged puts a relay between the server's broker and the gate's.
func TestMCPNeverRepeatsAnIntentWhoseAnswerIsLostOrForged(t *testing.T) {
	t.Parallel()
	r, flags := newPlannedRobot(t, rig.Options{})
	r.Arm()
	var mu sync.Mutex
	var rewrite func(receipt *wire.Event)
	near := relay(r, func(payload []byte) []byte {
		var event wire.Event
		if json.Unmarshal(payload, &event) != nil || event.Type != wire.EventSigned {
			return payload
		}
		mu.Lock()
		defer mu.Unlock()
		rewrite(&event)
		return event.AppendJSON(nil)
	})
	m := connect(r, append(flags, "--broker", near)...)
	m.awaitTools(basicTools...)

	for i, c := range []struct {
		rewrite func(*wire.Event)
		want    string
	}{
		{func(*wire.Event) {}, `"released"`},
		{func(e *wire.Event) { e.Intent = "turn_left" }, `"unknown"`},
		{func(e *wire.Event) { e.Proof = "" }, `"unknown"`},
		{func(e *wire.Event) { *e = wire.Answer(e.ID, wire.Errorf(wire.CodeDuplicate, "a copy")) }, `"unknown"`},
		{func(e *wire.Event) { e.ID = "lost" }, `"unknown"`},
	} {
		mu.Lock()
		rewrite = c.rewrite
		mu.Unlock()
		m.want("wave", `{}`, c.want)
		if sent := len(r.Records(receipt.KindIntent)); sent != i+1 {
			t.Fatalf("%d calls made %d intents", i+1, sent)
		}
	}
}

func TestMCPIntentIsStaleIfAHaltAndAResetFollowItsCheck(t *testing.T) {
	r, flags := newPlannedRobot(t, rig.Options{})
	r.Arm()
	checked, reset := make(chan struct{}), make(chan struct{})
	near := relay(r, func(payload []byte) []byte {
		if strings.Contains(string(payload), `"event":"checked"`) {
			close(checked)
			<-reset
		}
		return payload
	})
	m := connect(r, append(flags, "--broker", near)...)
	m.awaitTools(basicTools...)
	result := m.begin(rig.Context(t), "wave", `{}`)
	<-checked
	_, err := r.Control().Stop(rig.Context(t), "test", nil)
	rig.Must(t, err)
	r.Reset()
	close(reset)
	wantIn(t, <-result, "error=true")
	if sent := r.Records(receipt.KindIntent); len(sent) != 0 {
		t.Fatalf("a plan from before the halt was released: %v", sent)
	}
}

// BenchmarkMCPCall is an action's whole round trip: check, intent, sync, receipt verified, and the driver's done.
func BenchmarkMCPCall(b *testing.B) {
	r, flags := newPlannedRobot(b, rig.Options{})
	r.Arm()
	driver, m := r.Driver(), connect(r, flags...)
	var took []time.Duration
	for b.Loop() {
		began := time.Now()
		result := m.begin(b.Context(), "wave", `{}`)
		driver.Say(`{"done":%d}`, driver.Next().MsgID)
		wantIn(b, <-result, `"done"`)
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[0].Seconds()*1000, "least-ms")
}
