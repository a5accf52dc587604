package wire

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// RunState is whether the actuator may run.
type RunState string

// The states of a gate.
const (
	Running RunState = "running"
	Halted  RunState = "halted"
	Offline RunState = "offline"
)

// StatusPeriod is the time between two statuses while nothing changes.
const StatusPeriod = 200 * time.Millisecond

// Status is what a gate says of itself.
type Status struct {
	Robot         string   `json:"robot"`
	State         RunState `json:"state"`
	Cause         Cause    `json:"cause,omitempty"`
	Reason        string   `json:"reason,omitempty"`
	ResetBlockers []string `json:"reset_blockers"`
	Nonce         string   `json:"nonce,omitempty"`

	Fingerprint string `json:"fingerprint"`
	RulesHash   string `json:"rules_hash"`
	Version     string `json:"version"`
	Simulated   bool   `json:"simulated"`

	LastReleased CommandName `json:"last_released,omitzero"`
	// LastDone is the msg_id of the command that the driver finished last.
	LastDone uint64 `json:"last_done,omitzero"`
	// Driver is whether the actuator's driver is connected.
	Driver bool `json:"driver"`
	// Queued is how many allowed intents wait for their record.
	Queued int `json:"queued"`

	Lines    map[string]bool `json:"lines,omitempty"`
	Readings jsontext.Value  `json:"readings,omitzero"`
	Holds    jsontext.Value  `json:"holds,omitzero"`

	JournalBytes      int64 `json:"journal_bytes,omitzero"`
	JournalLimitBytes int64 `json:"journal_limit_bytes,omitzero"`
}

// CommandName tells one command from another.
type CommandName struct {
	Sender string `json:"sender"`
	ID     string `json:"id,omitempty"`
	MsgID  uint64 `json:"msg_id"`
}

// JSON encodes the status.
func (s *Status) JSON() []byte { return appendJSON(nil, s) }

// Catalogue lists the actions that a gate's rules could allow.
type Catalogue struct {
	RulesHash string   `json:"rules_hash"`
	Actions   []Action `json:"actions"`
}

// Action is one entry of a Catalogue. Schema is the JSON Schema of its arguments.
type Action struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Schema      jsontext.Value `json:"schema"`
}

// JSON encodes the catalogue.
func (c *Catalogue) JSON() []byte { return appendJSON(nil, c) }
