package cli

import (
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
	_, err = w.Write(append(line, '\n'))
	return err
}
