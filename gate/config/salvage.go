package config

import (
	"bytes"
	"errors"
	"os"

	"github.com/pelletier/go-toml/v2"
)

// LoadPaths reads as much of a config as it takes to find the sockets, so that
// a slip made in it since the gate started does not keep anyone from stopping it.
func LoadPaths(path string) (*Config, error) {
	return salvage(path, func(c *Config, keys lineOfKey) bool {
		_, err := os.Stat(c.ControlSocket())
		return err == nil && knowsItsRunDir(c, keys)
	})
}

// knowsItsRunDir is false if the slip may be in run_dir, whose default leads to the installed gate: another robot's, perhaps.
func knowsItsRunDir(c *Config, keys lineOfKey) bool {
	return keys["run_dir"] != 0 || c.File == DefaultPath
}

// LoadLines reads as much of a config as it takes to find the output lines, and leaves the inputs out.
func LoadLines(path string) (*Config, error) {
	c, err := salvage(path, func(c *Config, _ lineOfKey) bool {
		return c.Profile.Name != "" && c.Lines.Outputs().Validate(c.Profile.Simulated) == nil
	})
	if err == nil {
		c.Lines = c.Lines.Outputs()
	}
	return c, err
}

// salvage is Load, but for a config with mistakes it returns what its readable lines say, if that is enough.
func salvage(path string, enough func(*Config, lineOfKey) bool) (*Config, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	c, mistakes := Parse(path, text)
	if mistakes == nil {
		return c, nil
	}
	text = withoutUnreadableLines(text)
	if c, _ = Parse(path, text); !enough(c, keyLines(text)) {
		return nil, mistakes
	}
	return c, nil
}

const maxUnreadableLines = 32

func withoutUnreadableLines(text []byte) []byte {
	lines := bytes.Split(text, []byte("\n"))
	for range maxUnreadableLines {
		bad, ok := errors.AsType[*toml.DecodeError](toml.Unmarshal(text, new(Config)))
		if !ok {
			break
		}
		line, _ := bad.Position()
		lines[line-1] = nil
		text = bytes.Join(lines, []byte("\n"))
	}
	return text
}
