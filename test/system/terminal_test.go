package system

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"aegis/test/rig"
)

// terminal is a real one of 80 by 24, in which aegis runs and then says how it ended.
type terminal struct {
	t   *testing.T
	dir string
}

func inTerminal(t *testing.T, args ...string) *terminal {
	term := &terminal{t, t.TempDir()}
	rig.Must(t, term.command("-D").Start())
	rig.Await(t, "tmux", func() bool { return term.tmux("list-sessions").Status == 0 })
	const script = `trap : INT; echo before; "$@"; echo "ended with $?"; exec cat`
	term.tmux(append([]string{"new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script, "sh", rig.Binary(t, "aegis")}, args...)...).Want(0)
	return term
}

// command names the socket by a relative path, which is never too long.
func (term *terminal) command(args ...string) *exec.Cmd {
	cmd := rig.Command(term.t, "tmux", append([]string{"-u", "-f", "/dev/null", "-S", "socket"}, args...)...)
	cmd.Dir = term.dir
	return cmd
}

func (term *terminal) tmux(args ...string) rig.Result { return rig.Run(term.t, term.command(args...)) }

// await returns the screen once it shows all the texts.
func (term *terminal) await(texts ...string) (screen string) {
	term.t.Helper()
	defer func() {
		if term.t.Failed() {
			term.t.Logf("the screen:\n%s", screen)
		}
	}()
	rig.Await(term.t, fmt.Sprint(texts), func() bool {
		screen = term.tmux("capture-pane", "-p").Want(0).Stdout
		return rig.HasAll(screen, texts)
	})
	return screen
}

func TestWatchDrawsOneRobotAndGivesTheTerminalBack(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: cart})
	r.Arm()
	term := inTerminal(t, "watch", "--config", r.Config)
	term.await("r1  running")
	r.Aegis("reading", "bumper=false").Want(0)
	r.Aegis("send", "load").Want(0)
	r.Aegis("stop", "a\x1b[2Jcat").Want(0)
	term.await(`r1  halted (stop): asked to stop: a\x1b[2Jcat`, "enable low", "holds         loaded", "bumper", "allowed 4 from control: load")

	term.tmux("send-keys", "C-c").Want(0)
	if screen := term.await("ended with 0"); !strings.HasPrefix(screen, "before") || strings.Contains(screen, "halted") {
		t.Fatal("the view has stayed on the screen")
	}
}

func TestJSONCannotSteerATerminal(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	r.Start()
	r.Aegis("stop", "a\u009b2J\u202ecat").Want(0)
	inTerminal(t, "stop", "--json", "--config", r.Config).await(`a\u009b2J\u202ecat`, "ended with 0")
}

func TestWatchPutsTheRobotThatNeedsAPersonFirstAmong200(t *testing.T) {
	n := newNetworked(t, rig.Options{Name: "zebra"})
	n.Start()
	publishFleet(t, n.Broker.URL())
	rows := strings.Split(inTerminal(t, "watch", "--broker", n.Broker.URL()).await("Robots: 201, 1 halted, 200 running", "and 187 more"), "\n")
	rig.WantIn(t, rows[1], "zebra", "halted (start)")
	rig.WantIn(t, rows[2], "rover000  running", "…")
}
