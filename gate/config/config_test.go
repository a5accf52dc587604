package config

import (
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"aegis/boards"
)

const minimal = "robot = \"r1\"\nboard = \"sim\"\n"

func TestAMistakeIsNamedWithItsLineAndRemedy(t *testing.T) {
	for text, want := range map[string]string{
		`board = "sim"`:                                                   `a.toml: robot is missing; write robot = "rover1"`,
		"robot = \"r1\"\nboard = \"pi\"":                                  `a.toml:2: board is "pi"; write one of`,
		minimal + "robto = 1":                                             `a.toml:3: unknown key "robto"; write robot above the first table`,
		minimal + "[gate]\nring_capacty = 1":                              `a.toml:4: unknown key "gate.ring_capacty"; write ring_capacity under [gate]`,
		minimal + "[gate]\nRing_Capacity = 1":                             `a.toml:4: unknown key "gate.Ring_Capacity"; write ring_capacity under [gate]`,
		minimal + "[gate]\nbatch_size = 1":                                `a.toml:4: unknown key "gate.batch_size"; write batch_size under [journal]`,
		minimal + "[gate]\ncolour = 1":                                    `the keys here are ring_capacity, tick_late_ms, watchdog, when_full`,
		minimal + "[mqt]\nbroker = \"mqtt://h\"":                          `a.toml:3: unknown key "mqt"; write [mqtt]`,
		minimal + "[lines]\nbutton = { ofset = 3 }":                       `a.toml:4: unknown key "lines.button.ofset"; write offset under [lines.button]`,
		minimal + "[gate]\ntick_late_ms = \"250ms\"":                      `a.toml:4: gate.tick_late_ms takes a whole number`,
		minimal + "[gate]\ntick_late_ms = 0.25":                           `a.toml:4: gate.tick_late_ms takes a whole number`,
		minimal + "[gate]\n\nring_capacity = 0":                           `a.toml:5: gate.ring_capacity is 0; write a number from 1 to 1024`,
		minimal + "[gate]\nwhen_full = \"drop\"":                          `a.toml:4: gate.when_full is "drop"; write one of ["busy" "halt"]`,
		minimal + "tpm = \"tpm0\"":                                        `a.toml:3: tpm is "tpm0"; write a device`,
		minimal + "tpm = swtpm":                                           `a.toml:3: `,
		minimal + "tpm = “swtpm”":                                         `a.toml:3: unexpected U+201C`,
		minimal + "tpm =":                                                 `a.toml:3: `,
		minimal + "tpm = \"a\n":                                           `a.toml:3: `,
		minimal + "robot = \"r2\"":                                        `a.toml:3: robot: `,
		minimal + "[mqtt]\nbroker = \"host:1883\"":                        `a.toml:4: mqtt.broker is not a broker's URL; write mqtt://`,
		minimal + "[mqtt]\nbroker = \"mqtt://u:secret@h\"":                `a.toml:4: mqtt.broker has a login in it`,
		minimal + "[mqtt]\nbroker = \"mqtt://h\"\nca_file = \"c\"":        `a.toml:4: mqtt.broker is without TLS`,
		"robot = \"r1\"\nboard = \"rpi4\"\n[mqtt]\nallow_unsigned = true": `a.toml:4: mqtt.allow_unsigned is for the sim board only`,
	} {
		if _, mistakes := Parse("a.toml", []byte(text)); !strings.Contains(mistakes.Error(), want) || strings.Contains(mistakes.Error(), "secret") {
			t.Errorf("%q:\nwant %s\n got %v", text, want, mistakes)
		}
	}
}

func rendered(t *testing.T, board string) string {
	c := Default()
	c.Robot, c.Board = "r1", board
	c.Profile, _ = boards.Lookup(board)
	text, err := c.Render()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheTemplateShowsEveryKeyWithItsDefault(t *testing.T) {
	for _, board := range []string{"sim", "rpi4"} {
		text := rendered(t, board)
		plain, mistakes := Parse("a.toml", []byte(text))
		if mistakes != nil {
			t.Fatal(mistakes)
		}
		for key, kind := range schema {
			if _, name := splitKey(key); kind != reflect.Struct && !strings.HasPrefix(key, "lines.") && !strings.Contains(text, name+" = ") {
				t.Errorf("the template lacks %s", key)
			}
		}
		defaults := regexp.MustCompile(`(?m)^# (\w+ = (\d|false)|when_full|driver)`)
		head, lines, _ := strings.Cut(text, "[lines]")
		if spelt, _ := Parse("a.toml", []byte(defaults.ReplaceAllString(head, "$1")+"[lines]"+lines)); !reflect.DeepEqual(spelt, plain) {
			t.Errorf("uncommenting the defaults changes the config:\n%+v\n%+v", spelt, plain)
		}
		if needsDriver := plain.Settings().NeedsDriver; needsDriver == plain.Profile.Simulated {
			t.Errorf("on %s NeedsDriver is %v", board, needsDriver)
		}
	}
}

func TestAConfigAsWindowsSavesItMeansTheSame(t *testing.T) {
	path := filepath.Join(t.TempDir(), "aegis.toml")
	load := func(text string) *Config {
		c, err := Load(write(t, path, text))
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	text := rendered(t, "rpi4")
	if clean := load(text); !reflect.DeepEqual(load("\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n")), clean) || clean.Rules != filepath.Join(filepath.Dir(path), RulesFile) {
		t.Fatalf("%+v", clean)
	}
}
