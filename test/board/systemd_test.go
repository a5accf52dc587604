//go:build board

package board

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// systemdArgs put a root shell on the console in place of a login, and give a slow guest time.
const systemdArgs = "systemd.show_status=0 systemd.debug_shell=%[1]s systemd.mask=serial-getty@%[1]s.service systemd.default_timeout_start_sec=600"

const driverUnit = `[Service]
ExecStart=/usr/local/bin/driver
DynamicUser=yes
SupplementaryGroups=aegis-actuator
[Install]
WantedBy=multi-user.target
`

// bootSystemd boots a Debian on the board, with the button at rest, and waits until it has started.
func (b *virtBoard) bootSystemd(disk string, options ...string) *machine {
	m := b.powerOn("disk="+disk+" run=/sbin/init "+fmt.Sprintf(systemdArgs, "ttyAMA0"), options...)
	m.setButton(1)
	m.awaitStartup()
	return m
}

func (m *machine) awaitStartup() {
	m.t.Helper()
	m.run("while ! systemctl is-system-running --wait | grep -qE 'running|degraded'; do sleep 1; done")
	if _, ok := m.try("systemctl is-system-running"); !ok {
		m.t.Logf("some units failed:\n%s", m.run("journalctl --boot --priority=warning --lines=25 --output=cat"))
	}
}

func (m *machine) shutDown() {
	m.t.Helper()
	_, err := fmt.Fprintln(m.keyboard, "systemctl poweroff")
	must(m.t, err)
	eventually(m.t, "the machine is off", m.off)
}

// awaitGate waits until the service reports the given state or cause.
func (m *machine) awaitGate(stateOrCause string) {
	m.t.Helper()
	m.until(fmt.Sprintf(`aegis status --json 2>/dev/null | grep -qE '"(state|cause)":"%s"'`, stateOrCause))
}

func (m *machine) resetLocally() {
	m.t.Helper()
	m.until("aegis reset 2>/dev/null")
	m.wantRunning()
}

// gateDropIn is systemd's part of editConfig. It can also hold a restart back, since a gate that
// has started again would lower the outputs itself.
const gateDropIn = `[Service]
WatchdogSec=20
TimeoutStopSec=120
ExecStartPre=/bin/sh -c 'while test -e /run/hold; do sleep 1; done'
`

const gatePID = "$(systemctl show --value -p MainPID aegis)"

func TestPackageUnderSystemd(t *testing.T) {
	board, files := newVirtBoard(t), t.TempDir()
	host(t, "", "cp", "--sparse=always", given(t, "AEGIS_DEBIAN", "root.ext4"), board.disk)
	host(t, "", "env", "CGO_ENABLED=0", "GOARCH=arm64", "go", "build", "-trimpath", "-o", files, "./driver")
	must(t, os.WriteFile(filepath.Join(files, "unit"), []byte(driverUnit), 0o644))
	must(t, os.WriteFile(filepath.Join(files, "drop-in"), []byte(gateDropIn), 0o644))
	host(t, fmt.Sprintf(`write %s /root/earlier.deb
write %s /root/aegis.deb
write %s/driver /usr/local/bin/driver
write %[3]s/unit /etc/systemd/system/aegis-driver.service
mkdir /etc/systemd/system/aegis.service.d
write %[3]s/drop-in /etc/systemd/system/aegis.service.d/test.conf
`, given(t, "AEGIS_EARLIER_PACKAGE"), given(t, "AEGIS_PACKAGE"), files), "debugfs", "-w", board.disk)
	m := board.bootSystemd("/dev/vda")

	t.Log("install as docs/installing.md says")
	m.run("cd /root && dpkg --install earlier.deb && systemctl enable --no-reload --now aegis-driver")
	m.run("aegis init --robot r1 --board qemu --rules basic --broker mqtt://127.0.0.1 && " + editConfig + "/etc/aegis/aegis.toml")
	m.run("aegis keygen planner && aegis enrol planner.pub --may intent")
	m.wantOutput("aegis doctor", true, "user aegis reaches", "set_tcp_nodelay")
	m.run("systemctl start aegis")
	m.awaitGate("start")
	m.wantNeverHigh()

	t.Log("the main job")
	const send = "aegis send --timeout 1m --broker mqtt://127.0.0.1 --robot r1 --key /root/planner.key --json "
	m.resetLocally()
	m.until(send + "wave >/root/receipts")
	m.run("aegis verify </root/receipts")
	m.wantOutput(send+"disable_brakes", false, `"cause":"denied"`)
	m.wantStopped()

	t.Log("an upgrade keeps the keys, config and journal, and is no halt")
	m.resetLocally()
	m.run("echo AEGISD_FLAGS=--arm >>/etc/default/aegis; sha256sum /etc/aegis/*.* /etc/default/aegis /var/lib/aegis/keys.json >/root/sums; pid=" + gatePID)
	m.run("dpkg --install aegis.deb && test $pid != " + gatePID + " && sha256sum --check /root/sums")
	m.awaitGate("running")
	m.run("grep -q __start_aegis /usr/share/bash-completion/completions/aegis")

	t.Log("nor is a shutdown")
	m.shutDown()
	m = board.bootSystemd("/dev/vda")
	m.awaitGate("running")
	m.wantRunning()
	m.run("aegis journal verify --receipts /root/receipts")

	t.Log("the gate runs in its sandbox")
	m.wantOutput("stat -c %U /proc/"+gatePID+"; grep -E 'CapEff|Seccomp:' /proc/"+gatePID+"/status", true, "aegis", "CapEff:\t0000000000000000", "Seccomp:\t2")
	t.Log(m.run("systemd-analyze security --threshold=25 aegis >/tmp/score && tail -1 /tmp/score"))

	for _, crash := range []struct{ name, signal, edit string }{
		{"a freeze", "STOP", "true"},
		{"a kill, with the config deleted", "KILL", "rm $config"},
		{"a kill, with other pins in the config", "KILL", "sed -i 's/offset = 0/offset = 6/; s/offset = 1/offset = 7/' $config"},
	} {
		t.Logf("after %s, systemd lowers the outputs, and the gate comes back halted", crash.name)
		m.resetLocally()
		m.run("config=/etc/aegis/aegis.toml; cp $config /root/good.toml; touch /run/hold; " + crash.edit)
		m.run("kill -" + crash.signal + " " + gatePID)
		m.until("systemctl show -p SubState aegis | grep -qE 'start-pre|dead'")
		m.wantStopped()
		m.run("cp /root/good.toml $config; rm /run/hold; systemctl start aegis")
		m.awaitGate("unclean_stop")
		m.wantStopped()
	}
	m.resetLocally()

	t.Log("doctor asks a stranger to use sudo, and finds what the gate's user cannot reach")
	m.wantOutput("runuser -u nobody aegis doctor >/root/said; wc -l </root/said; cat /root/said", true, "3\n", "run sudo aegis doctor")
	m.wantOutput("chmod 600 /dev/gpiochip0; chown root /var/lib/aegis/keys.json; aegis doctor", false, "cannot use /dev/gpiochip0", "chown -R aegis")

	t.Log("a purge stops the gate and keeps the evidence")
	m.run("dpkg --purge aegis && test -s /var/lib/aegis/keys.json && test -s /etc/aegis/aegis.toml && test -d /var/lib/aegis/journal")
	m.wantStopped()
}
