package journalcmd

import (
	"bufio"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
)

// lines writes a command's stream of results. A write error sticks, and each later call returns it.
type lines struct {
	*bufio.Writer
	progress *progress
	terminal bool
}

func newLines(cmd *cobra.Command, p *progress) lines {
	return lines{bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), p, cli.IsTerminal(cmd.OutOrStdout())}
}

// text writes a line that may hold a sender's text.
func (l lines) text(line string) error {
	_, _ = l.WriteString(cli.Printable(line))
	return l.end()
}

// json writes a JSON line as it is, unless to a terminal.
func (l lines) json(line []byte) error {
	if l.terminal {
		line = cli.PrintableJSON(line)
	}
	_, _ = l.Write(line)
	return l.end()
}

// value writes v as a JSON line.
func (l lines) value(v any) error {
	line, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return l.json(line)
}

func (l lines) end() error {
	if err := l.WriteByte('\n'); err != nil || !l.terminal {
		return err
	}
	l.progress.erase()
	return l.Flush()
}

// count gives "1 record" or "2 records".
func count[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
