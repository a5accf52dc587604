package mcp_test

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"aegis/gate/auth"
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
	rig.WantIn(m.t, <-m.begin(rig.Context(m.t), tool, args), texts...)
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
