package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"aegis/boards"
	"aegis/gate/textfile"
)

const maxFileBytes = 256 << 10

// Load reads and checks a config. The error has one "file:line: what; remedy" for each mistake.
func Load(path string) (*Config, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	c, mistakes := Parse(path, text)
	if mistakes != nil {
		return nil, mistakes
	}
	return c, nil
}

func read(path string) ([]byte, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no config at %s; name one with --config or AEGIS_CONFIG, or make one with `aegis init`", path)
	}
	return text, err
}

// Mistake is something wrong in a config. Line is 0 if the file lacks the key altogether.
type Mistake struct {
	File    string
	Line    int
	Key     string
	Problem string
}

// Mistakes is every mistake that was found, as an error.
type Mistakes []Mistake

func (all Mistakes) Error() string {
	lines := make([]string, len(all))
	for i, m := range all {
		place := m.File
		if m.Line > 0 {
			place += fmt.Sprintf(":%d", m.Line)
		}
		lines[i] = place + ": " + m.Problem
	}
	return strings.Join(lines, "\n")
}

// Parse is Load for text that stands, or will stand, at path. The Config is never nil, and is fit for use only if there are no mistakes.
func Parse(path string, text []byte) (*Config, Mistakes) {
	c := Default()
	mistakes := decode(text, c)
	c.File, _ = filepath.Abs(path) // on failure the paths stay relative, and fail when used
	c.resolve()
	if mistakes == nil {
		lines := keyLines(text)
		for _, m := range c.validate() {
			m.Line = lines.nearest(m.Key)
			mistakes = append(mistakes, m)
		}
	}
	for i := range mistakes {
		mistakes[i].File = path
	}
	return c, mistakes
}

// decode fills c as far as the first value that it cannot read.
func decode(text []byte, c *Config) (mistakes Mistakes) {
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(c)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, e := range unknown.Errors {
			line, _ := e.Position()
			mistakes = append(mistakes, Mistake{Line: line, Problem: describeUnknown(keyLines(text).fullKey(line, e.Key()))})
		}
		return mistakes
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return Mistakes{{Line: line, Problem: describeBadValue(bad, text)}}
	}
	if err != nil {
		return Mistakes{{Problem: err.Error()}}
	}
	// The decoder ignores case, so that of two spellings of a key the later would silently win.
	for key, line := range keyLines(text) {
		if _, known := schema[strings.ToLower(key)]; known && key != strings.ToLower(key) {
			mistakes = append(mistakes, Mistake{Line: line, Problem: describeUnknown(key)})
		}
	}
	slices.SortFunc(mistakes, func(one, other Mistake) int { return one.Line - other.Line })
	return mistakes
}

// resolve fills in what depends on the board, and makes paths absolute.
func (c *Config) resolve() {
	c.Profile, _ = boards.Lookup(c.Board) // validate reports it
	if c.Actuator.Driver == "" {
		c.Actuator.Driver = DriverRequired
		if c.Profile.Simulated {
			c.Actuator.Driver = DriverNone
		}
	}
	m := &c.MQTT
	for _, path := range []*string{&c.Rules, &c.StateDir, &c.RunDir, &m.PasswordFile, &m.CAFile, &m.CertFile, &m.KeyFile} {
		*path = c.absolute(*path)
	}
	if socket, ok := strings.CutPrefix(c.TPM, "unix:"); ok {
		c.TPM = "unix:" + c.absolute(socket)
	}
}

func (c *Config) absolute(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return c.beside(path)
}
