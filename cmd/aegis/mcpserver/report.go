package mcpserver

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"aegis/gate/client"
	"aegis/gate/wire"
)

// outcome is the one word by which a model tells what came of a call.
type outcome string

const (
	done       outcome = "done"
	released   outcome = "released"
	overtaken  outcome = "overtaken"
	allowed    outcome = "allowed"
	notAllowed outcome = "not_allowed"
	notSent    outcome = "not_sent"
	halted     outcome = "halted"
	unknown    outcome = "unknown"
	failed     outcome = "failed"
)

// report is a tool's result.
type report struct {
	Outcome outcome       `json:"outcome,omitempty"`
	State   wire.RunState `json:"state,omitempty"`
	Cause   wire.Cause    `json:"cause,omitempty"`
	Reason  string        `json:"reason,omitempty"`
	Next    string        `json:"next,omitempty"`
	// MsgID is set once the action's receipt has been verified.
	MsgID uint64 `json:"msg_id,omitzero"`

	Readings     jsontext.Value   `json:"readings,omitzero"`
	Holds        jsontext.Value   `json:"holds,omitzero"`
	Driver       *bool            `json:"driver,omitzero"`
	LastReleased wire.CommandName `json:"last_released,omitzero"`
	LastDone     uint64           `json:"last_done,omitzero"`

	// asWanted is set if the call did what it was for. Every other result is a tool error.
	asWanted bool
}

// reportOf tells of an action by the error of its Try or its Wait.
func reportOf(err error) report {
	if halt, ok := errors.AsType[*wire.HaltError](err); ok {
		return report{Outcome: halted, Cause: halt.Cause, Reason: halt.Reason, Next: "The robot is stopped, and only a person can reset it. Tell them why."}
	}
	if refusal, ok := errors.AsType[*client.NotAllowedError](err); ok {
		return report{Outcome: notAllowed, Reason: refusal.Reason, Next: "Nothing was sent, and the robot still runs. Plan again."}
	}
	switch {
	case err == nil:
		return report{Outcome: done, asWanted: true}
	case errors.Is(err, client.ErrNoDriver):
		return report{Outcome: released, Reason: err.Error(), Next: "Do not send it again, nor take it that the robot moved.", asWanted: true}
	case errors.Is(err, client.ErrOvertaken):
		return report{Outcome: overtaken, Reason: err.Error(), Next: "Read the status to see how far it got."}
	case errors.Is(err, client.ErrOutcomeUnknown):
		return report{Outcome: unknown, Reason: err.Error(), Next: "The robot may have acted, and may still be moving. Do not send it again: read the status, or call emergency_stop."}
	}
	return report{Outcome: notSent, Reason: err.Error(), Next: "The action did not reach the robot."}
}

// unanswered tells of a question that failed. Since it moves nothing, it can be asked again.
func unanswered(err error) report { return report{Outcome: failed, Reason: err.Error()} }

// maxReportBytes keeps the broker from filling a model's context.
const maxReportBytes = 256 << 10

// answering gives a report both as text and as structured content, since clients differ in which they show.
func answering(tool func(context.Context, *mcp.CallToolRequest) report) mcp.ToolHandler {
	return func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		said := tool(ctx, call)
		said.Reason = wire.Clip(said.Reason, 2*wire.MaxReasonBytes)
		text, err := json.Marshal(&said)
		if err != nil {
			return nil, err
		}
		if len(text) > maxReportBytes {
			return nil, errors.New("the broker's answer is too large to be the gate's; the robot's state is unknown")
		}
		return &mcp.CallToolResult{
			Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}, StructuredContent: jsontext.Value(text), IsError: !said.asWanted,
		}, nil
	}
}
