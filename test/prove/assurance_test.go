package main

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"testing"
)

func TestEachProofAndTestThatThePageNamesExists(t *testing.T) {
	page, err := os.ReadFile("../../docs/assurance.md")
	if err != nil {
		t.Fatal(err)
	}
	declared, err := exec.CommandContext(t.Context(), "git", "grep", "-h", "-E", "^func (Test|Prop)", "--", "../../*_test.go").Output()
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile("`((?:Test|Prop)\\w+)`").FindAllSubmatch(page, -1)
	if len(names) == 0 {
		t.Fatal("the page names none")
	}
	for _, name := range names {
		if !bytes.Contains(declared, []byte("func "+string(name[1])+"(")) {
			t.Errorf("docs/assurance.md names %s, which is gone", name[1])
		}
	}
}
