package talk

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"aegis/cmd/aegis/cli"
)

const valuesHelp = `
A VALUE is a number, true, false or a JSON list; anything else is text.
To send digits as text, quote them twice: label='"42"'.`

func parseValues(words []string) (map[string]any, error) {
	values := map[string]any{}
	for _, word := range words {
		name, text, ok := strings.Cut(word, "=")
		if !ok || name == "" {
			return nil, cli.Usagef("%q is not NAME=VALUE; quote an action whose name has spaces", word)
		}
		if _, repeated := values[name]; repeated {
			return nil, cli.Usagef("%s is given twice", name)
		}
		value, err := parseValue(text)
		if err != nil {
			return nil, cli.Usagef("%s: %w", word, err)
		}
		values[name] = value
	}
	return values, nil
}

// decimal is a number as people type one, which JSON would refuse as .5 or +2.
var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func parseValue(text string) (value any, err error) {
	switch {
	case decimal.MatchString(text):
		return strconv.ParseFloat(text, 64)
	case text == "true" || text == "false" || strings.HasPrefix(text, "[") || strings.HasPrefix(text, `"`):
		err = json.Unmarshal([]byte(text), &value)
		return value, err
	}
	return text, nil
}
