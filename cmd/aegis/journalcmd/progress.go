package journalcmd

import (
	"fmt"
	"io"
	"time"

	"aegis/cmd/aegis/cli"

	"github.com/spf13/cobra"
)

// progress tells on stderr how far a long job has got: in place on a terminal, and otherwise a line now and then.
type progress struct {
	out      io.Writer
	doing    string
	terminal bool
	next     time.Time
	drawn    bool
}

func newProgress(cmd *cobra.Command, doing string) *progress {
	return &progress{out: cmd.ErrOrStderr(), doing: doing, terminal: cli.IsTerminal(cmd.ErrOrStderr()), next: time.Now().Add(time.Second)}
}

// update takes a total of 0 if it is not known.
func (p *progress) update(done, total uint64) {
	now := time.Now()
	if now.Before(p.next) {
		return
	}
	line := fmt.Sprintf("%s: %d", p.doing, done)
	if total > 0 {
		line = fmt.Sprintf("%s: %.0f%%", p.doing, 100*float64(done)/float64(total))
	}
	if p.terminal {
		fmt.Fprint(p.out, "\r\x1b[K", line)
		p.next, p.drawn = now.Add(200*time.Millisecond), true
	} else {
		fmt.Fprintln(p.out, line)
		p.next = now.Add(10 * time.Second)
	}
}

// erase makes way for other output.
func (p *progress) erase() {
	if p.drawn {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.drawn = false
	}
}
