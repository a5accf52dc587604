package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"
)

// Printable escapes whatever in a sender's text could move the cursor, start a line or turn the text round.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// PrintableLines joins lines, each made Printable.
func PrintableLines(lines []string) string {
	printable := make([]string, len(lines))
	for i, line := range lines {
		printable[i] = Printable(line)
	}
	return strings.Join(printable, "\n")
}

// PrintJSON writes value as one JSON line.
func PrintJSON(w io.Writer, value any) error {
	line, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if IsTerminal(w) {
		line = PrintableJSON(line)
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

// PrintableJSON escapes, in JSON with no line breaks, what JSON allows and a terminal obeys.
func PrintableJSON(line []byte) (escaped []byte) {
	for _, r := range string(line) {
		if unicode.IsGraphic(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// IsTerminal tells whether a reader or a writer is one.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
