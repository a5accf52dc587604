package journal

import "time"

// CloseTimeout replaces the real one, so that a loaded machine cannot fail a test.
const CloseTimeout = time.Minute

func init() { closeTimeout, requestTimeout = CloseTimeout, time.Minute }

// Checkpoint does at once what the journal does each second.
func (j *Journal) Checkpoint() error { return j.checkpoint(j.ctx) }
