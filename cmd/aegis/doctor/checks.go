package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"aegis/gate/client"
	"aegis/gate/config"
	"aegis/gate/parts"
	"aegis/gate/wire"
	"aegis/gpio"
	"aegis/journal/receipt"
	"aegis/tpm"
)

const (
	gatePatience = 10 * time.Second
	tpmPatience  = 30 * time.Second
)

// checkGate also returns the gate's status, or nil if there is none to be had.
func checkGate(ctx context.Context, cfg *config.Config) (*wire.Status, finding) {
	const check = "gate"
	ctx, cancel := context.WithTimeout(ctx, gatePatience)
	defer cancel()
	control := client.Local(cfg.ControlSocket())
	defer control.Close()
	switch status, err := control.Status(ctx); {
	case errors.Is(err, client.ErrOffline):
		return nil, pass(check, "not started")
	case err != nil:
		return nil, fail(check, err.Error(), "run sudo aegis doctor; if that fails too, restart the gate")
	case status.State == wire.Running:
		return &status, pass(check, "running")
	case len(status.ResetBlockers) > 0:
		return &status, warn(check, fmt.Sprintf("halted (%s), and a reset is blocked: %q", status.Cause, status.ResetBlockers), "clear those, then run aegis reset")
	default:
		return &status, pass(check, fmt.Sprintf("halted (%s), and ready for aegis reset", status.Cause))
	}
}

func checkRules(cfg *config.Config, running *wire.Status) []finding {
	const check = "rules"
	program, err := parts.LoadRules(cfg)
	switch {
	case err != nil:
		return failEach(check, err, "correct the file, and try it with aegis rules check "+cfg.Rules)
	case running != nil && running.RulesHash != program.Hash():
		return []finding{warn(check, "the gate is running other rules than those now in "+cfg.Rules, "restart it: sudo systemctl restart aegis")}
	}
	return []finding{pass(check, fmt.Sprintf("%s can allow %d actions", cfg.Rules, len(program.Catalogue())))}
}

// checkLines claims no line, so it disturbs neither a gate nor the machine.
func checkLines(cfg *config.Config) []finding {
	const check = "lines"
	if cfg.Profile.Simulated {
		return []finding{pass(check, "simulated, as files in "+cfg.GPIOOptions().SimDir)}
	}
	var findings []finding
	var names []string
	for _, pin := range cfg.Lines.Pins() {
		names = append(names, pin.Name)
		switch holder, err := gpio.Locate(pin.Line); {
		case err != nil:
			findings = append(findings, fail(check, pin.Name+": "+err.Error(), "correct board or [lines] in "+cfg.File))
		case holder != "" && !strings.HasPrefix(holder, "aegisd@"):
			findings = append(findings, fail(check, fmt.Sprintf("%s: %s is in use by %q", pin.Name, pin.Line, holder), "stop that program or driver, or choose another line"))
		}
	}
	if findings == nil {
		findings = append(findings, pass(check, "found "+strings.Join(names, ", ")+"; prove them with aegis doctor --wiring"))
	}
	if cfg.Lines.Button == nil && cfg.Lines.Feedback == nil {
		findings = append(findings, warn(check, "the gate cannot see the hardwired e-stop, so power returns as soon as that is released", "wire lines.button or lines.feedback"))
	}
	return findings
}

// checkTPM leaves a running gate's TPM alone, since a chip does one slow thing at a time.
func checkTPM(ctx context.Context, cfg *config.Config, running *wire.Status) finding {
	const (
		check  = "tpm"
		remedy = "check that the module is seated and in the device tree (dmesg | grep -i tpm), and tpm in the config"
	)
	if running != nil {
		if running.Cause == wire.CauseTPM {
			return fail(check, running.Reason, remedy)
		}
		return pass(check, "in use by the running gate, which has not halted on it")
	}
	ctx, cancel := context.WithTimeout(ctx, tpmPatience)
	defer cancel()
	identity, err := receipt.ReadIdentity(cfg.IdentityPath())
	if err != nil {
		return fail(check, err.Error(), "run aegis init, or put back the file that it wrote")
	}
	keys, err := tpm.Open(ctx, cfg.TPMOptions())
	if err != nil {
		return fail(check, err.Error(), remedy)
	}
	defer keys.Close()
	if receipt.NewIdentity(cfg.Robot, keys.ReceiptKey(), keys.TPMKey()).Fingerprint != identity.Fingerprint || identity.Robot != cfg.Robot {
		return fail(check, cfg.IdentityPath()+" is not this robot's", "put back the identity and the robot's name that aegis init wrote")
	}
	if err := keys.Unseal(ctx); err != nil {
		return fail(check, err.Error(), remedy)
	}
	times, err := timeEach(3, func() error {
		_, err := keys.SignTPM(ctx, []byte("aegis doctor"))
		return err
	})
	if err != nil {
		return fail(check, err.Error(), remedy)
	}
	return pass(check, fmt.Sprintf("%s unseals the receipt key, and signs in %v", cfg.TPM, round(times[1])))
}

// timeEach returns the times of n calls, in rising order.
func timeEach(n int, do func() error) ([]time.Duration, error) {
	times := make([]time.Duration, n)
	for i := range times {
		began := time.Now()
		if err := do(); err != nil {
			return nil, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times, nil
}

func round(d time.Duration) time.Duration { return d.Round(10 * time.Microsecond) }
