package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// invocation is a use of aegis at the start of a line, a pipe or a code span, up to the shell's next operator.
var invocation = regexp.MustCompile("(?m)(?:^ *|[`|&(] *)(?:ssh \\w+ )?(?:sudo )?aegis ([a-z][^`|&<>#;)\\\\\n]*)")

// wantKnown fails the test for each command or flag in the text that aegis does not have.
func wantKnown(t *testing.T, where, text string) (found int) {
	for _, match := range invocation.FindAllStringSubmatch(text, -1) {
		if strings.HasSuffix(match[1], " v1") { // the context of a signature
			continue
		}
		root := rootCommand()
		root.InitDefaultCompletionCmd()
		cmd, words, err := root.Find(strings.Fields(match[1]))
		if err != nil || cmd.HasSubCommands() && len(words) > 0 && !strings.HasPrefix(words[0], "-") {
			t.Errorf("%s: `aegis %s` is no command", where, match[1])
			continue
		}
		cmd.InitDefaultHelpFlag()
		for _, word := range words {
			if flag, isFlag := strings.CutPrefix(word, "--"); isFlag {
				if flag, _, _ = strings.Cut(flag, "="); cmd.Flag(flag) == nil {
					t.Errorf("%s: `%s` has no flag --%s", where, cmd.CommandPath(), flag)
				}
			}
		}
		found++
	}
	return found
}

func TestEachCommandHasAnExampleOfRealCommandsAndFlags(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if wantKnown(t, cmd.CommandPath(), cmd.Example) == 0 && !cmd.HasSubCommands() {
			t.Errorf("`%s` has no example", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(rootCommand())
}

func TestTheManualNamesOnlyRealCommandsAndFlags(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	found := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		found += wantKnown(t, filepath.Base(page), string(text))
	}
	if found < len(pages) {
		t.Fatalf("only %d commands were found", found)
	}
}
