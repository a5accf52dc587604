package auth

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"aegis/gate/wire"
)

var plannerKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func newAuthenticator(t testing.TB) *Authenticator {
	a := &Authenticator{Robot: "r1", Roster: Roster(t.TempDir()), Nonces: NewNonces()}
	if err := a.Roster.Enrol(Sender{"planner", plannerKey.Public().(ed25519.PublicKey), []string{RightIntent}}); err != nil {
		t.Fatal(err)
	}
	return a
}

func token(t testing.TB, kind wire.Kind, nonce string, seq int64) []byte {
	m := wire.Message{Kind: kind, Text: "wave", Claims: wire.Claims{Issuer: "planner", Audience: wire.Topic("r1", kind), Nonce: nonce, Seq: &seq}}
	signed, err := Sign(&m, plannerKey)
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

// want admits an intent, and demands the code, or none.
func want(t *testing.T, a *Authenticator, payload []byte, code wire.Code) {
	t.Helper()
	_, err := a.Admit(wire.KindIntent, payload)
	if (err == nil) != (code == "") || err != nil && wire.Answer("", err).Code != code {
		t.Fatalf("want %q, got %v", code, err)
	}
}

func TestANonceIsGoodForTwoSecondsOfThisRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAuthenticator(t)
		nonce := a.Nonces.Issue(7)
		time.Sleep(NonceLife)
		if m, err := a.Admit(wire.KindIntent, token(t, wire.KindIntent, nonce, 1)); err != nil || m.Epoch != 7 || time.Since(m.Made) != NonceLife || m.Sender != "planner" {
			t.Fatalf("%+v, %v", m, err)
		}
		time.Sleep(time.Nanosecond)
		want(t, a, token(t, wire.KindIntent, nonce, 2), wire.CodeStale)
		want(t, a, token(t, wire.KindIntent, NewNonces().Issue(7), 3), wire.CodeStale)
	})
}

func TestSeqRisesForEachTopicUntilTheMarkIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAuthenticator(t)
		fresh := func(seq int64) []byte { return token(t, wire.KindIntent, a.Nonces.Issue(1), seq) }
		want(t, a, fresh(5), "")
		want(t, a, fresh(5), wire.CodeDuplicate)
		if _, err := a.Admit(wire.KindCheck, token(t, wire.KindCheck, a.Nonces.Issue(1), 1)); err != nil {
			t.Fatal(err)
		}

		time.Sleep(NonceLife)
		refused, refusedToo := fresh(1), fresh(3)
		want(t, a, refused, wire.CodeDuplicate)
		want(t, a, refusedToo, wire.CodeDuplicate)
		time.Sleep(time.Millisecond)
		// Their sender was told that these did not act, so the network must not make them.
		want(t, a, refused, wire.CodeDuplicate)
		want(t, a, fresh(1), "")
		want(t, a, refusedToo, wire.CodeDuplicate)
		want(t, a, fresh(2), "")
	})
}

func TestAKeyFilePutThereByHandGainsThePlannerNothing(t *testing.T) {
	a := newAuthenticator(t)
	original, _ := os.ReadFile(a.Roster.path("planner"))
	rewrite := func(name, rights string) {
		if err := os.WriteFile(a.Roster.path(name), []byte(strings.Replace(string(original), RightIntent, rights, 1)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	rewrite("alias", "reset")
	if _, err := a.sender("alias"); err == nil {
		t.Error("the planner's key can reset under another name")
	}
	rewrite("planner", "intent, reset")
	if _, err := a.sender("planner"); err == nil {
		t.Error("a key has both intent and reset")
	}
}

// FuzzAdmit signs whatever the fuzzer makes, so that it gets past the signature, and also tries it unsigned.
func FuzzAdmit(f *testing.F) {
	a := newAuthenticator(f)
	f.Add(`{"alg":"EdDSA"}`, `{"intent":"wave","iss":"planner","aud":"aegis/r1/intent","nonce":"NONCE","seq":1}`)
	f.Add(`{"alg":"none","crit":[]}`, `{"reset":"x","iss":"planner"}`)
	f.Add(`null`, string(token(f, wire.KindIntent, "n", 1)))
	f.Fuzz(func(t *testing.T, header, body string) {
		a.marks = nil
		if m, err := a.Admit(wire.KindIntent, []byte(body)); !errors.As(err, new(*wire.Error)) {
			t.Fatalf("admitted without a good nonce or signature: %+v, %v", m, err)
		}
		encode := base64.RawURLEncoding.EncodeToString
		text := encode([]byte(header)) + "." + encode([]byte(strings.Replace(body, "NONCE", a.Nonces.Issue(9), 1)))
		m, err := a.Admit(wire.KindIntent, []byte(text+"."+encode(ed25519.Sign(plannerKey, []byte(text)))))
		if err != nil && !errors.As(err, new(*wire.Error)) || err == nil && (m.Kind != wire.KindIntent || m.Sender != "planner" || m.Epoch != 9) {
			t.Fatalf("%+v, %v", m, err)
		}
	})
}
