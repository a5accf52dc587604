package auth

import (
	"time"

	"aegis/gate/wire"
)

type markKey struct {
	sender string
	kind   wire.Kind
}

// mark is how far one sender's seq has got on one topic.
type mark struct {
	seq int64
	// takenAt is when seq was taken. Once NonceLife has passed, every token taken so far is stale.
	takenAt time.Time
	// refusedNonce is the newest nonce of a duplicate. When the mark is forgotten it
	// becomes the floor, so that a token which was refused cannot be played again and act.
	refusedNonce, floor time.Time
}

func (a *Authenticator) mark(sender string, kind wire.Kind) *mark {
	key := markKey{sender, kind}
	if a.marks[key] == nil {
		if a.marks == nil {
			a.marks = map[markKey]*mark{}
		}
		a.marks[key] = new(mark)
	}
	return a.marks[key]
}

func (m *mark) advance(seq int64, nonceIssued, now time.Time) error {
	forgotten := now.Sub(m.takenAt) > NonceLife
	if forgotten {
		m.floor = m.refusedNonce
	}
	switch {
	case seq <= m.seq && !forgotten:
		if nonceIssued.After(m.refusedNonce) {
			m.refusedNonce = nonceIssued
		}
		return wire.Errorf(wire.CodeDuplicate, "seq %d is not above %d, the last from this sender on this topic", seq, m.seq)
	case !nonceIssued.After(m.floor):
		return wire.Errorf(wire.CodeDuplicate, "a message with this nonce was already refused as a duplicate; use a newer nonce")
	}
	m.seq, m.takenAt = seq, now
	return nil
}
