package main

import (
	"strings"
	"testing"

	"aegis/test/prove/mutate"
)

const counter = `package p

type Kernel struct{ n int }

func (k *Kernel) Up() {
	if k.n < 3 {
		k.n++
	}
}
`

const counterProperties = `package p

func after(k Kernel) Kernel { k.Up(); return k }
`

const upIsExact = `func PropUp(k Kernel) bool { return k.n < 3 && after(k).n == k.n+1 || k.n >= 3 && after(k) == k }`

func sourcesOf(moreCode, properties string) map[string][]byte {
	return map[string][]byte{"k.go": []byte(counter + moreCode), propertiesFile: []byte(counterProperties + properties)}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestProveFailsForEveryReasonItShould(t *testing.T) {
	for name, c := range map[string]struct{ moreCode, properties, want string }{
		"true":             {"", upIsExact, ""},
		"false":            {"", "func Prop(k Kernel) bool { return after(k).n != 1 }", "false when k.n=0"},
		"overflow":         {"", "func Prop(n uint8) bool { return n+1 > n }", "overflow when n=255"},
		"32-bit overflow":  {"", "func Prop(n int32) bool { return int(n)+1 > int(n) }", "Prop on arm: refuted"},
		"bad index":        {"", "func Prop(a [4]int, i uint) bool { return i > 4 || a[i] == a[i] }", "index out of range when i=4"},
		"vacuous":          {"", "func Prop(n int) bool { return n < 5 || n > 4 || n == 99 }", "vacuous"},
		"unsupported":      {"", "func Prop(n int) bool { return n%2 < 2 }", "outside the provable subset"},
		"no properties":    {"", "", "no Prop function"},
		"method left out":  {"func (k *Kernel) Down() { k.n-- }", upIsExact, "Down is exported"},
		"another entrance": {"func Clear(k *Kernel) { k.n = 0 }", upIsExact, "Clear is exported"},
		"through a type":   {"type Tool int; func (Tool) Clear(k *Kernel) { k.n = 0 }", upIsExact, "Clear is exported"},
		"through a var":    {"var Clear = func(k *Kernel) { k.n = 0 }", upIsExact, "Clear is exported"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, prove(t.Context(), sourcesOf(c.moreCode, c.properties), t.Logf), c.want)
		})
	}
}

func TestNoPartOfTheKernelIsWithinReach(t *testing.T) {
	for kernel, want := range map[string]string{
		"type Kernel struct{ N int }; func (k *Kernel) Up() {}":                           "field N",
		"type Kernel struct{ part }; type part struct{ N int }; func (k *Kernel) Up() {}": "field part",
		"type Kernel struct{ n int }; func (k *Kernel) Up() *int { return &k.n }":         "Up returns a pointer",
	} {
		sources := sourcesOf("", "func Prop() bool { return true }")
		sources["k.go"] = []byte("package p; " + kernel)
		wantError(t, prove(t.Context(), sources, t.Logf), want)
	}
}

func TestAWeakPropertyLeavesSurvivors(t *testing.T) {
	wantError(t, mutateKernel(t.Context(), sourcesOf("", upIsExact), t.Logf), "")
	weak := "func Prop(k Kernel) bool { return after(k).n >= k.n }"
	wantError(t, mutateKernel(t.Context(), sourcesOf("", weak), t.Logf), "k.go:7: k.n++ => nothing: survived")
	wantError(t, mutateKernel(t.Context(), sourcesOf("", "func Prop() bool { return false }"), t.Logf), "before any mutation")
}

func TestAnExplanationCoversOneSurvivor(t *testing.T) {
	const explanations = "# Why.\n\narm: a != nil => false\n"
	first := mutate.Mutant{File: "f.go", Line: 1, Function: "arm", Change: "a != nil => false"}
	second := first
	second.Line = 2
	wantError(t, checkExplained([]mutate.Mutant{first}, explanations, t.Logf), "")
	wantError(t, checkExplained([]mutate.Mutant{first, second}, explanations, t.Logf), "f.go:2")
}
