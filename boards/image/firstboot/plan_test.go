package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aegis/gate/auth"
	"aegis/test/rig"
)

// card is the folder as shipped, with a planner's key and the given files.
func card(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	rig.Must(t, writeTemplate("rpi4", dir))
	_, public, err := auth.NewKeyPair()
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(filepath.Join(dir, "planner.pub"), public, 0o644))
	for name, text := range files {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

const leastConfig = "board = 'sim'\n"

func TestRobotIsNamedAfterTheSerialNumberUnlessTold(t *testing.T) {
	for want, files := range map[string]map[string]string{"aegis-00c0ffee": nil, "r1": {configFile: "robot = 'r1'\n" + leastConfig}} {
		if p, err := readPlan(card(t, files), "00c0ffee\x00"); err != nil || p.cfg.Robot != want {
			t.Errorf("got %+v and %v, want %s", p.cfg, err, want)
		}
	}
	if _, err := readPlan(card(t, nil), ""); err == nil || !strings.Contains(err.Error(), "set robot") {
		t.Errorf("no name and no serial number gave %v", err)
	}
}

func TestEnrolmentsAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{"planner.pub reading:x,reading:y\n", "# keys\rplanner.pub reading:x,reading:y\r", "\ufeff# keys\r\n\r\n  planner\treading:x, reading:y # lidar"} {
		p, err := readPlan(card(t, map[string]string{enrolFile: text}), "1")
		if err != nil || len(p.senders) != 1 || p.senders[0].Name != "planner" || !slices.Equal(p.senders[0].Rights, []string{"reading:x", "reading:y"}) {
			t.Errorf("%q gave %+v and %v", text, p.senders, err)
		}
	}
}

func TestMistakesAreFoundBeforeAnyKeyIsMade(t *testing.T) {
	const login = leastConfig + "[mqtt]\nbroker = 'mqtt://b'\nusername = 'r1'\n"
	for want, files := range map[string]map[string]string{
		"aegis.toml:2: unknown key": {configFile: leastConfig + "bord = 1\n"},
		"leave rules":               {configFile: leastConfig + "state_dir = '/tmp'\n"},
		"password: no such file":    {configFile: login + "password_file = 'password'\n"},
		"write just":                {configFile: login + "password_file = '/root/password'\n"},
		"rules.pl:1":                {"rules.pl": "safe_action(wave"},
		"enrol.txt:1":               {enrolFile: "planner.pub intent,reset"},
		"enrol.txt:2: that key":     {enrolFile: "planner.pub intent\nplanner.pub reset"},
		"nobody.pub":                {enrolFile: "nobody.pub intent"},
	} {
		if _, err := readPlan(card(t, files), "1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", files, err, want)
		}
	}
}
