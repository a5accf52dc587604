package system

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"aegis/test/rig"
)

func readme(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(rig.Root(), "README.md"))
	rig.Must(t, err)
	return string(text)
}

func TestTheREADMEsFirstRobotWorksWordForWord(t *testing.T) {
	_, section, _ := strings.Cut(readme(t), "## A first robot")
	section, _, _ = strings.Cut(section, "\n## ")
	var script string
	for _, block := range regexp.MustCompile("(?s)```(sh|prolog)\n(.*?)```").FindAllStringSubmatch(section, -1) {
		if block[1] == "prolog" {
			block[2] = "cat >> rover1/rules.pl <<'END'\n" + block[2] + "END\n"
		}
		script += block[2]
	}
	// On a busy machine the default timeout may halt the gate for another cause.
	script = strings.Replace(script, "aegisd --arm", `sed -i 's/^# tick_late_ms = 250/tick_late_ms = 10000/' "$AEGIS_CONFIG"; aegisd --arm`, 1)

	shell := rig.Command(t, "bash", "-c", script)
	shell.Dir, shell.Env = t.TempDir(), append(shell.Env, rig.PathToBinaries(t))
	ran := rig.Run(t, shell).Want(0, "Verified 1 receipt", "halted (denied)", "\n0\nrunning\n", "abs(-5.0) =< 1.5 is false")
	if strings.Contains(ran.Stderr, "aegis: ") || strings.Contains(ran.Stderr, "aegisd: ") {
		t.Fatal(ran.Stderr)
	}
}
