package rig

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. It is long, since a wait ends as soon as its condition holds.
const Patience = 60 * time.Second

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// WantIn fails the test unless whole has each of the texts.
func WantIn(t testing.TB, whole string, texts ...string) {
	t.Helper()
	if !HasAll(whole, texts) {
		t.Fatalf("want %q in:\n%s", texts, whole)
	}
}

// HasAll tells whether whole has each of the texts.
func HasAll(whole string, texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(whole, text) })
}

// Await fails the test unless the condition comes to hold.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Context ends when the test does, or its patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}
