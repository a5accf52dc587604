// Package screen draws a view that is redrawn in place on a terminal.
package screen

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"aegis/cmd/aegis/cli"
)

// Style is how a line looks. Nothing is told by style alone.
type Style ansi.Attr

// The styles.
const (
	Plain   = Style(ansi.AttrReset)
	Heading = Style(ansi.AttrBold)
	Bad     = Style(ansi.AttrRedForegroundColor)
	Good    = Style(ansi.AttrGreenForegroundColor)
	Doubt   = Style(ansi.AttrYellowForegroundColor)
)

// Line is one row of a view. Its text may be a stranger's.
type Line struct {
	Style Style
	Text  string
}

// Linef formats a Line.
func Linef(style Style, format string, args ...any) Line {
	return Line{style, fmt.Sprintf(format, args...)}
}

// Screen is a terminal's alternate screen.
type Screen struct {
	tty     *os.File
	noStyle bool

	shown         []Line
	width, height int
}

// Open returns nil if out is not a terminal that can be drawn on.
func Open(out io.Writer) *Screen {
	if !cli.IsTerminal(out) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	tty := out.(*os.File)
	// No wrapping, so that a character wider than it was reckoned cannot push rows down.
	fmt.Fprint(tty, ansi.SetModeAltScreenSaveCursor+ansi.HideCursor+ansi.ResetModeAutoWrap)
	return &Screen{tty: tty, noStyle: os.Getenv("NO_COLOR") != ""}
}

// Close gives the terminal back as it was.
func (s *Screen) Close() {
	fmt.Fprint(s.tty, ansi.SetModeAutoWrap+ansi.ShowCursor+ansi.ResetModeAltScreenSaveCursor)
}

// Draw shows as much of the view as fits. The view is told the terminal's size.
func (s *Screen) Draw(view func(width, height int) []Line) error {
	width, height, err := term.GetSize(int(s.tty.Fd()))
	if err != nil || width == 0 || height == 0 { // a serial console has no size
		width, height = 80, 24
	}
	lines := view(width, height)
	lines = lines[:min(len(lines), height)]
	if slices.Equal(lines, s.shown) && width == s.width && height == s.height {
		return nil
	}
	s.shown, s.width, s.height = lines, width, height

	var frame strings.Builder
	for row := range height {
		frame.WriteString(ansi.CursorPosition(1, row+1) + ansi.EraseLineRight)
		if row >= len(lines) {
			continue
		}
		line := lines[row]
		if s.noStyle {
			line.Style = Plain
		}
		frame.WriteString(ansi.SGR(ansi.Attr(line.Style)) + ansi.Truncate(cli.Printable(line.Text), width, "…") + ansi.ResetStyle)
	}
	// The cursor goes home, so that an echoed Enter cannot scroll the view.
	_, err = s.tty.WriteString(frame.String() + ansi.CursorHomePosition)
	return err
}

// Wrap breaks a line between words, and indents what is carried over. ansi.Wrap would also part a number from its minus sign.
func Wrap(line Line, width int) (lines []Line) {
	const indent = "    "
	row := ""
	for word := range strings.SplitAfterSeq(cli.Printable(line.Text), " ") {
		if ansi.StringWidth(row+word) > width && strings.TrimSpace(row) != "" {
			lines, row = append(lines, Line{line.Style, row}), indent
		}
		row += word
	}
	return append(lines, Line{line.Style, row})
}
