// Package packs holds the rule sets that ship with Aegis, and their scenarios.
package packs

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxFileBytes = 1 << 20
	rulesExt     = ".pl"
	scenariosExt = ".scenarios"
)

var (
	//go:embed *.pl
	shippedRules embed.FS
	// The scenarios are apart so that aegisd, which never reads them, does not link them.
	//go:embed *.scenarios
	shippedScenarios embed.FS
)

// Names lists the packs in alphabetical order.
func Names() []string {
	files, _ := fs.Glob(shippedRules, "*"+rulesExt) // only a malformed pattern is an error
	for i, file := range files {
		files[i] = strings.TrimSuffix(file, rulesExt)
	}
	return files
}

// Read returns the rules of a pack or a file, and the name that messages give them.
// A pack's name always means the pack: a file of that name is "./rover".
func Read(packOrFile string) (name string, source []byte, err error) {
	return read(packOrFile, shippedRules, rulesExt)
}

// ReadScenarios is Read for scenarios.
func ReadScenarios(packOrFile string) (name string, text []byte, err error) {
	return read(packOrFile, shippedScenarios, scenariosExt)
}

// ScenariosFor says where the scenarios for some rules are: a pack has its own, and robot.pl has robot.scenarios.
func ScenariosFor(packOrFile string) string {
	if slices.Contains(Names(), packOrFile) {
		return packOrFile
	}
	return strings.TrimSuffix(packOrFile, filepath.Ext(packOrFile)) + scenariosExt
}

func read(packOrFile string, shipped embed.FS, ext string) (name string, text []byte, err error) {
	if slices.Contains(Names(), packOrFile) {
		text, err = shipped.ReadFile(packOrFile + ext)
		return packOrFile + ext, text, err
	}
	text, err = readFile(packOrFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; name a %s file, or one of the packs: %s", err, ext, strings.Join(Names(), ", "))
	}
	return packOrFile, text, err
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB; check that it is the file you meant", path, maxFileBytes>>20)
	}
	return text, err
}
