//go:build board

package board

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// card is a flashed SD card, larger than the image.
type card struct {
	t    *testing.T
	path string
}

func flash(t *testing.T, path string) card {
	host(t, "", "cp", "--sparse=always", given(t, "AEGIS_IMAGE"), path)
	must(t, os.Truncate(path, 4<<30))
	return card{t, path}
}

// boot runs one of mtools on the boot partition.
func (c card) boot(tool string, args ...string) string {
	c.t.Helper()
	return host(c.t, "", append([]string{tool, "-i", c.path + "@@4M"}, args...)...)
}

func (c card) read(name string) string { return c.boot("mtype", "::aegis/"+name) }

// write saves a file as a Windows editor would.
func (c card) write(name, text string) {
	path := filepath.Join(c.t.TempDir(), name)
	must(c.t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o644))
	c.boot("mcopy", "-o", path, "::aegis/")
}

// The virt machine has a TPM, but needs another kernel than the image's.
func TestImageFirstBoot(t *testing.T) {
	board, files := newVirtBoard(t), t.TempDir()
	sd := flash(t, board.disk)
	makeKeys(t, files, "planner")
	sd.write("planner.pub", read(filepath.Join(files, "planner.pub")))
	sd.write("enrol.txt", sd.read("enrol.txt")+"planner.pub intent\n")
	sd.write("password", "secret\n")
	sd.write("authorized_keys", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n")
	sd.write("aegis.toml", strings.NewReplacer(
		"# broker = \"mqtts://broker.example:8883\"", `broker = "mqtt://127.0.0.1"`, "# username", "username", `# password_file = "mqtt.password"`, `password_file = "password"`,
		`# driver = "required"`, `driver = "none"`, "# tick_late_ms = 250", "tick_late_ms = 10000", "# link_timeout_ms = 2000", "link_timeout_ms = 30000",
		"pinctrl-bcm2711", "9030000.pl061", "pinctrl-bcm2835", "9030000.pl061", "offset = 17", "offset = 0", "offset = 22", "offset = 1",
	).Replace(sd.read("aegis.toml")))

	tree := filepath.Join(files, "virt.dtb")
	board.dumpDeviceTree(tree)
	host(t, "", "fdtput", "-t", "s", tree, "/", "serial-number", "10000000c0ffee01")
	m := board.bootSystemd("/dev/vda2", "-dtb", tree, "-netdev", "user,id=net,restrict=on,ipv6=off", "-device", "virtio-net-device,netdev=net")
	m.wantOutput("cat /boot/firmware/aegis/first-boot.log", true, "Made aegis-10000000c0ffee01")
	m.until("aegis status >/dev/null 2>&1")
	m.wantNeverHigh()
	m.run("aegis doctor && test -s /etc/aegis/senders/planner.pub && cmp /etc/aegis/identity.json /boot/firmware/aegis/identity.json")
	m.run("test ! -e /boot/firmware/aegis/password")
	m.run(`! cut -d: -f2 /etc/shadow | grep -v '^[*!]'`)
	m.run("systemctl is-active ssh && ssh-keygen -l -f /root/.ssh/authorized_keys")
	m.run("test $(df --output=size -BM / | tr -dc 0-9) -gt 3000")
	m.until("journalctl -u systemd-networkd | grep -q 'DHCPv4 address'")
	m.resetLocally()
	m.run("aegis send wave --json | aegis verify")
}

// raspi3b runs the image's own kernel, initramfs and device tree. It has neither firmware nor a TPM.
func TestImageOnItsOwnKernel(t *testing.T) {
	files := t.TempDir()
	sd := flash(t, filepath.Join(files, "card"))
	sd.write("aegis.toml", "robot = \"r1\"\n"+sd.read("aegis.toml"))
	for name, pattern := range map[string]string{"kernel": "vmlinuz-*", "initrd": "initrd.img-*", "dtb": "bcm2837-rpi-3-b.dtb"} {
		sd.boot("mcopy", "::"+pattern, filepath.Join(files, name))
	}
	m := powerOn(t, "-M", "raspi3b", "-serial", "null", "-serial", "stdio", "-drive", "if=sd,format=raw,cache=unsafe,file="+sd.path,
		"-kernel", files+"/kernel", "-initrd", files+"/initrd", "-dtb", files+"/dtb",
		"-append", strings.TrimSpace(sd.boot("mtype", "::cmdline.txt"))+" quiet "+fmt.Sprintf(systemdArgs, "ttyS1"))
	m.awaitStartup()
	m.wantOutput("cat /sys/bus/spi/devices/*/modalias", true, "slb9670")
	m.wantOutput("cat /boot/firmware/aegis/first-boot.log", true, "No TPM has appeared")
	m.run("test ! -e /etc/aegis/aegis.toml && ! systemctl is-active aegis ssh")

	// Every line of the profile exists and is free, by offset and by name.
	const allLines = `sed -e 's/bcm2711/bcm2835/' -e '/^.lines/,$s/^# \([a-z0-9_.]* = \)/\1/' `
	m.run(allLines + "/boot/firmware/aegis/aegis.toml >/tmp/a.toml && aegisd --config /tmp/a.toml --lines-low")
	m.run(`sed -i 's/chip = .*offset = \([0-9]*\)/name = "GPIO\1"/' /tmp/a.toml && aegisd --config /tmp/a.toml --lines-low`)
	m.wantOutput(`sed -i 's/^lamp = .*/lamp = { chip = "pinctrl-bcm2835", offset = 17 }/' /tmp/a.toml; aegisd --config /tmp/a.toml --lines-low`, false, "another job")
}
