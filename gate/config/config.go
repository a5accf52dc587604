// Package config reads aegis.toml, and gives each part of a gate its options.
package config

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"aegis/boards"
	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gpio"
	"aegis/journal"
	"aegis/rules"
	"aegis/tpm"
)

// Where an installed gate keeps its files.
const (
	DefaultPath     = "/etc/aegis/aegis.toml"
	DefaultStateDir = "/var/lib/aegis"
	DefaultRunDir   = "/run/aegis"
)

// The files that stand beside aegis.toml.
const (
	RulesFile    = "rules.pl"
	IdentityFile = "identity.json"
	SendersDir   = "senders"
)

// Path returns the config file to use: the flag's, else AEGIS_CONFIG, else the default.
func Path(flag string) string { return cmp.Or(flag, os.Getenv("AEGIS_CONFIG"), DefaultPath) }

// Config is aegis.toml, with defaults filled in and paths made absolute.
type Config struct {
	Robot    string `toml:"robot"`
	Board    string `toml:"board"`
	Rules    string `toml:"rules"`
	TPM      string `toml:"tpm"`
	StateDir string `toml:"state_dir"`
	RunDir   string `toml:"run_dir"`

	MQTT     MQTT        `toml:"mqtt"`
	Gate     Gate        `toml:"gate"`
	Limits   Limits      `toml:"limits"`
	Actuator Actuator    `toml:"actuator"`
	Sensors  Sensors     `toml:"sensors"`
	Journal  Journal     `toml:"journal"`
	Metrics  Metrics     `toml:"metrics"`
	Lines    gpio.Wiring `toml:"lines"`

	// File is where the config was read from, and Profile is its board's.
	File    string         `toml:"-"`
	Profile boards.Profile `toml:"-"`
}

// MQTT is the [mqtt] table. Without a broker there is no MQTT.
type MQTT struct {
	Broker        string `toml:"broker"`
	Username      string `toml:"username"`
	PasswordFile  string `toml:"password_file"`
	CAFile        string `toml:"ca_file"`
	CertFile      string `toml:"cert_file"`
	KeyFile       string `toml:"key_file"`
	LinkTimeoutMs Millis `toml:"link_timeout_ms"`
	AllowUnsigned bool   `toml:"allow_unsigned"`
}

// Gate is the [gate] table.
type Gate struct {
	RingCapacity int    `toml:"ring_capacity"`
	WhenFull     string `toml:"when_full"`
	TickLateMs   Millis `toml:"tick_late_ms"`
	Watchdog     string `toml:"watchdog"`
}

// Limits is the [limits] table, which bounds the rules.
type Limits struct {
	Fuel      int    `toml:"fuel"`
	TimeoutMs Millis `toml:"timeout_ms"`
	MaxStates int    `toml:"max_states"`
}

// Actuator is the [actuator] table.
type Actuator struct {
	Driver       string `toml:"driver"`
	AckTimeoutMs Millis `toml:"ack_timeout_ms"`
	Group        string `toml:"group"`
}

// The values of Actuator.Driver.
const (
	DriverRequired = "required"
	DriverNone     = "none"
)

// Sensors is the [sensors] table.
type Sensors struct {
	Group string `toml:"group"`
}

// Journal is the [journal] table.
type Journal struct {
	BatchSize   int    `toml:"batch_size"`
	BatchWaitMs Millis `toml:"batch_wait_ms"`
	MaxSizeMB   int    `toml:"max_size_mb"`
	DropOldest  bool   `toml:"drop_oldest"`
}

// Metrics is the [metrics] table. Without an address there are none.
type Metrics struct {
	Listen string `toml:"listen"`
}

// Millis is a whole number of milliseconds.
type Millis int

// Duration converts m.
func (m Millis) Duration() time.Duration { return time.Duration(m) * time.Millisecond }

func millis(d time.Duration) Millis { return Millis(d.Milliseconds()) }

// Default returns the config that an empty file would mean.
func Default() *Config {
	settings, limits := gate.DefaultSettings(), rules.DefaultLimits()
	return &Config{
		Rules: RulesFile, TPM: "/dev/tpmrm0", StateDir: DefaultStateDir, RunDir: DefaultRunDir,
		MQTT:     MQTT{LinkTimeoutMs: 2000},
		Gate:     Gate{RingCapacity: settings.RingCapacity, WhenFull: "busy", TickLateMs: millis(settings.TickLate)},
		Limits:   Limits{Fuel: limits.Fuel, TimeoutMs: millis(limits.Timeout), MaxStates: limits.MaxStates},
		Actuator: Actuator{AckTimeoutMs: millis(settings.AckTimeout)},
		Journal:  Journal{BatchSize: settings.BatchSize},
	}
}

func (c *Config) beside(name string) string { return filepath.Join(filepath.Dir(c.File), name) }

// IdentityPath is where the robot's public identity is.
func (c *Config) IdentityPath() string { return c.beside(IdentityFile) }

// Roster is the folder of enrolled keys.
func (c *Config) Roster() auth.Roster { return auth.Roster(c.beside(SendersDir)) }

// JournalDir is the journal's folder.
func (c *Config) JournalDir() string { return filepath.Join(c.StateDir, "journal") }

// PendingStop is where `aegis stop` leaves a stop for a gate that is not running.
func (c *Config) PendingStop() string { return filepath.Join(c.StateDir, "pending-stop") }

// ControlSocket is where the gate's owner talks to it.
func (c *Config) ControlSocket() string { return filepath.Join(c.RunDir, "control.sock") }

// JournalSocket is where a running gate lets its owner read the journal.
func (c *Config) JournalSocket() string { return filepath.Join(c.RunDir, "journal.sock") }

// ActuatorSocket is where the driver connects.
func (c *Config) ActuatorSocket() string { return filepath.Join(c.RunDir, "actuator.sock") }

// SensorsSocket is where sensors connect.
func (c *Config) SensorsSocket() string { return filepath.Join(c.RunDir, "sensors.sock") }

// TPMOptions say where the TPM and the sealed keys are.
func (c *Config) TPMOptions() tpm.Options { return tpm.Options{Address: c.TPM, Dir: c.StateDir} }

// GPIOOptions say where the lines are.
func (c *Config) GPIOOptions() gpio.Options {
	options := gpio.Options{Wiring: c.Lines, NoteDir: c.RunDir}
	if c.Profile.Simulated {
		options.SimDir = filepath.Join(c.StateDir, "pins")
	}
	return options
}

// JournalOptions say where the journal is and how large it may grow. The caller adds the identity and the signer.
func (c *Config) JournalOptions() journal.Options {
	return journal.Options{Dir: c.JournalDir(), MaxBytes: int64(c.Journal.MaxSizeMB) << 20, DropOldest: c.Journal.DropOldest}
}

// BrokerOptions say how to reach the broker.
func (c *Config) BrokerOptions() broker.Options {
	m := &c.MQTT
	return broker.Options{URL: m.Broker, Username: m.Username, PasswordFile: m.PasswordFile, CAFile: m.CAFile, CertFile: m.CertFile, KeyFile: m.KeyFile}
}

// RuleLimits bound each question to the rules.
func (c *Config) RuleLimits() rules.Limits {
	return rules.Limits{Fuel: c.Limits.Fuel, Timeout: c.Limits.TimeoutMs.Duration(), MaxStates: c.Limits.MaxStates}
}

// Settings tune the Agent.
func (c *Config) Settings() gate.Settings {
	return gate.Settings{
		RingCapacity: c.Gate.RingCapacity,
		HaltWhenFull: c.Gate.WhenFull == "halt",
		BatchSize:    c.Journal.BatchSize,
		BatchWait:    c.Journal.BatchWaitMs.Duration(),
		TickLate:     c.Gate.TickLateMs.Duration(),
		AckTimeout:   c.Actuator.AckTimeoutMs.Duration(),
		NeedsDriver:  c.Actuator.Driver == DriverRequired,
		NeedsLink:    c.MQTT.Broker != "",
		Simulated:    c.Profile.Simulated,
	}
}
