package sim

import (
	"bytes"
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/cloudflare/circl/sign/mldsa/mldsa87"
	"github.com/go-json-experiment/json"

	"aegis/gate"
	"aegis/gate/wire"
	"aegis/gpio"
	"aegis/journal"
	"aegis/journal/receipt"
	"aegis/tpm/tpmtest"
)

// watchedPins tells the oracle of each write to an output, whether or not it works.
type watchedPins struct {
	gpio.Bank
	process *process
}

func (b watchedPins) Output(pin gpio.Pin) (func(bool) error, error) {
	set, err := b.Bank.Output(pin)
	return func(high bool) error {
		err := set(high)
		b.process.tell(func() { b.process.world.pinSet(pin.Name, high, err) })
		return err
	}, err
}

// watchedKeys is the TPM as one process reaches it.
type watchedKeys struct {
	*tpmtest.Fake
	process *process
}

var errDead = errors.New("the process is dead")

func (k watchedKeys) Unseal(ctx context.Context) error {
	if k.process.ended() {
		return errDead
	}
	defer k.process.pass(afterUnseal)
	return k.Fake.Unseal(ctx)
}

func (k watchedKeys) Wipe() {
	k.process.tell(func() {
		k.process.world.wiped()
		k.Fake.Wipe()
	})
}

var blankSignature = make([]byte, mldsa87.SignatureSize)

func (k watchedKeys) SignReceipt(text []byte) ([]byte, error) {
	if k.process.world.signsReceipts || !k.Unsealed() {
		return k.Fake.SignReceipt(text)
	}
	return blankSignature, nil
}

func (k watchedKeys) StepCounter(ctx context.Context) (uint64, error) {
	if k.process.ended() {
		return 0, errDead
	}
	return k.Fake.StepCounter(ctx)
}

// watchedDisk tells the oracle of each record as it is synced.
type watchedDisk struct {
	journal.Storage
	process  *process
	unsynced []byte
}

func (d *watchedDisk) WriteRing(pages []byte, offset int64) error {
	d.unsynced = append(d.unsynced, pages...)
	return d.Storage.WriteRing(pages, offset)
}

func (d *watchedDisk) SyncRing() error {
	written := d.unsynced
	d.unsynced = written[:0]
	d.process.pass(beforeSync)
	if err := d.Storage.SyncRing(); err != nil {
		return err
	}
	for line := range bytes.Lines(written) {
		if start := bytes.Index(line, []byte(`{"kind":"`)); start >= 0 {
			record := must(receipt.ParseRecord(bytes.TrimSpace(line[start:])))
			d.process.tell(func() { d.process.world.synced(record) })
		}
	}
	d.process.pass(afterSync)
	return nil
}

func (d *watchedDisk) Put(segment uint64, fresh bool, number uint64, block []byte) (int64, error) {
	if !d.process.closing.Load() {
		d.process.world.count("write-ahead file drained in a run")
	}
	return d.Storage.Put(segment, fresh, number, block)
}

// driver is the actuator's. The oracle's lock guards its fields.
type driver struct {
	process *process
	gate    *gate.Driver
	// It acknowledges a command after ackIn, and finishes it doneIn later.
	ackIn, doneIn time.Duration
	deaf, gone    bool
}

func (p *process) plugDriver() {
	w := p.world
	d := &driver{process: p, ackIn: w.upTo(5 * time.Millisecond), doneIn: w.upTo(oneOf(w, 20*time.Millisecond, time.Second))}
	p.tell(func() { w.hasDriver = true })
	d.gate = must(p.agent.Attach(d))
	p.driver = d
}

// behave replaces a driver that has failed.
func (d *driver) behave() {
	var gone bool
	d.process.tell(func() { gone, d.deaf, d.ackIn = d.gone, false, d.ackIn%(5*time.Millisecond) })
	if gone {
		d.process.plugDriver()
	}
}

// Write is called under the gate's latch.
func (d *driver) Write(line []byte) (n int, err error) {
	p, w := d.process, d.process.world
	var event wire.Event
	check(json.Unmarshal(line, &event))
	p.tell(func() {
		w.driverHeard(&event)
		if d.deaf {
			d.gone, err = true, syscall.EAGAIN
			w.hasDriver = false
		} else if event.Type == wire.EventCommand {
			d.ackIn++ // keeps the commands of one batch in order
			d.later(d.ackIn, event.MsgID, w.acked, d.gate.Ack)
			d.later(d.ackIn+d.doneIn, event.MsgID, w.finished, d.gate.Done)
		}
	})
	if event.Type == wire.EventCommand {
		p.pass(afterSend)
	}
	return len(line), err
}

func (d *driver) later(delay time.Duration, msgID uint64, tellOracle, tellGate func(uint64)) {
	time.AfterFunc(delay, func() {
		connected := false
		d.process.tell(func() {
			if connected = !d.gone; connected {
				tellOracle(msgID)
			}
		})
		if connected {
			tellGate(msgID)
		}
	})
}

func (d *driver) Close() error { return nil }
