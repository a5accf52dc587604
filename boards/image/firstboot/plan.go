package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"aegis/gate/auth"
	"aegis/gate/config"
	"aegis/gate/parts"
	"aegis/gate/textfile"
)

const (
	configFile   = "aegis.toml"
	enrolFile    = "enrol.txt"
	maxFileBytes = 256 << 10
)

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// plan is the boot partition's folder, read and checked before any key is made.
type plan struct {
	configText  []byte
	cfg         *config.Config
	rulesPath   string
	senders     []auth.Sender
	brokerFiles map[string][]byte
}

func readPlan(dir, serial string) (p plan, err error) {
	if err := p.readConfig(filepath.Join(dir, configFile), strings.Trim(serial, "\x00\n")); err != nil {
		return p, err
	}
	p.rulesPath = filepath.Join(dir, config.RulesFile)
	onCard := *p.cfg
	onCard.Rules = p.rulesPath
	if _, err := parts.LoadRules(&onCard); err != nil {
		return p, err
	}

	p.brokerFiles = map[string][]byte{}
	m := p.cfg.MQTT
	for _, path := range []string{m.PasswordFile, m.CAFile, m.CertFile, m.KeyFile} {
		if path == "" {
			continue
		}
		name := filepath.Base(path)
		if filepath.Dir(path) != filepath.Dir(config.DefaultPath) {
			return p, fmt.Errorf("%s names %s; put that file beside it, and write just %q", configFile, path, name)
		}
		if p.brokerFiles[name], err = textfile.Read(filepath.Join(dir, name), maxFileBytes); err != nil {
			return p, err
		}
	}
	p.senders, err = readSenders(dir)
	return p, err
}

func (p *plan) readConfig(path, serial string) (err error) {
	if p.configText, err = textfile.Read(path, maxFileBytes); err != nil {
		return err
	}
	// The mistakes are taken from the text as its owner wrote it, so that their lines are right.
	written, mistakes := config.Parse(path, p.configText)
	unnamed := func(m config.Mistake) bool { return m.Key == "robot" && m.Line == 0 }
	if mistakes = slices.DeleteFunc(mistakes, unnamed); len(mistakes) > 0 {
		return mistakes
	}
	if written.Robot == "" {
		if serial == "" {
			return fmt.Errorf("this board has no serial number to be named after; set robot in %s", configFile)
		}
		p.configText = append(fmt.Appendf(nil, "robot = %q\n", "aegis-"+serial), p.configText...)
	}
	if p.cfg, mistakes = config.Parse(config.DefaultPath, p.configText); mistakes != nil {
		return mistakes
	}
	if p.cfg.StateDir != config.DefaultStateDir || p.cfg.Rules != filepath.Join(filepath.Dir(config.DefaultPath), config.RulesFile) {
		return fmt.Errorf("%s: for the first boot, leave rules = %q and state_dir = %q", path, config.RulesFile, config.DefaultStateDir)
	}
	return nil
}

func readSenders(dir string) (senders []auth.Sender, err error) {
	text, err := textfile.Read(filepath.Join(dir, enrolFile), maxFileBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for i, line := range lineEnd.Split(string(text), -1) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.ReplaceAll(line, ",", " "))
		if len(words) == 0 {
			continue
		}
		sender := auth.Sender{Name: strings.TrimSuffix(words[0], ".pub"), Rights: words[1:]}
		if err = sender.Validate(); err == nil {
			sender.Key, err = auth.ReadPublicKey(filepath.Join(dir, sender.Name+".pub"))
		}
		if err == nil && slices.ContainsFunc(senders, func(s auth.Sender) bool { return s.Name == sender.Name || s.Key.Equal(sender.Key) }) {
			err = errors.New("that key is on an earlier line too; give each key one line")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", enrolFile, i+1, err)
		}
		senders = append(senders, sender)
	}
	return senders, nil
}
