package receipt_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	formatsproof "github.com/transparency-dev/formats/proof"
	"golang.org/x/mod/sumdb/tlog"

	"aegis/journal/receipt"
	"aegis/tpm/tpmtest"
)

var (
	intent = receipt.Record{Kind: receipt.KindIntent, MsgID: 7, Timestamp: "2027-01-02T12:00:00Z", Sender: "planner", ID: "a1",
		Intent: "drive", Args: []byte(`{"seconds":2,"speed":0.4}`), HashTag: "c0ffee", Released: 6}
	halt = receipt.Record{Kind: receipt.KindHalt, MsgID: 8, Timestamp: "2027-01-02T12:00:01Z", Cause: "stop", Reason: "why"}
)

const (
	signedMembers = `"event":"signed","msg_id":7,"timestamp":"2027-01-02T12:00:00Z","sender":"planner","id":"a1",` +
		`"intent":"drive","args":{"seconds":2,"speed":0.4},"hash_tag":"c0ffee"`
	haltMembers = `"event":"halt","msg_id":8,"timestamp":"2027-01-02T12:00:01Z","cause":"stop","reason":"why"`
)

type robot struct {
	*receipt.Verifier
	tb  testing.TB
	tpm *tpmtest.Fake
	id  receipt.Identity
}

func newRobot(tb testing.TB) robot {
	tpm := tpmtest.NewFake()
	id := receipt.NewIdentity("rover", tpm.ReceiptKey(), tpm.TPMKey())
	verifier, err := receipt.NewVerifier(id)
	check(tb, err)
	return robot{verifier, tb, tpm, id}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// prove puts the record second in a tree of two. The TPM key signs halts, as in the gate.
func (r robot) prove(record receipt.Record, origin string) string {
	var leaf bytes.Buffer
	check(r.tb, record.Encode(&leaf))
	sibling := tlog.RecordHash([]byte("{}"))
	text := receipt.Checkpoint{Origin: origin, Size: 2, Root: tlog.NodeHash(sibling, tlog.RecordHash(leaf.Bytes()))}.Text()
	key, sign := r.id.ReceiptNoteKey(), r.tpm.SignReceipt
	if record.Kind == receipt.KindHalt {
		key, sign = r.id.TPMNoteKey(), func(text []byte) ([]byte, error) { return r.tpm.SignTPM(context.Background(), text) }
	}
	signature, err := sign(text)
	check(r.tb, err)
	signed, err := key.Note(text, signature)
	check(r.tb, err)
	return receipt.Proof{Leaf: leaf.Bytes(), Index: 1, Path: [][]byte{sibling[:]}, Note: signed}.String()
}

func event(members, proof string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, proof)
	return fmt.Appendf(nil, `{%s,"proof":%s}`, members, quoted)
}

func TestEventsThatHold(t *testing.T) {
	r := newRobot(t)
	proof := r.prove(intent, "aegis/rover")
	for name, line := range map[string][]byte{
		"signed":           event(signedMembers, proof),
		"unsigned members": event(signedMembers+`,"raw":"DRIVE","nonce":"n"`, proof),
		"rewritten args":   event(strings.Replace(signedMembers, `{"seconds":2,"speed":0.4}`, `{"speed": 4e-1, "seconds": 2.0}`, 1), proof),
		"saved on Windows": fmt.Appendf(nil, "\uFEFF%s\r\n", event(signedMembers, proof)),
		"halt":             event(haltMembers, r.prove(halt, "aegis/rover")),
		"recovered log":    event(haltMembers, r.prove(halt, "aegis/rover/12")),
	} {
		if record, err := r.Event(line); err != nil || record == nil {
			t.Errorf("%s: %v, %v", name, record, err)
		}
	}
	for _, line := range []string{`{"event":"ready","robot":"rover"}`, "{" + haltMembers + "}", `{"state":"running"}`} {
		if record, err := r.Event([]byte(line)); record != nil || err != nil {
			t.Errorf("%s: %v, %v", line, record, err)
		}
	}
}

func TestEventsThatDoNot(t *testing.T) {
	r := newRobot(t)
	proof := r.prove(intent, "aegis/rover")
	changed := func(from, to string) []byte { return event(strings.Replace(signedMembers, from, to, 1), proof) }
	reset := intent
	reset.Kind = receipt.KindReset
	for name, c := range map[string]struct {
		line []byte
		want string
	}{
		"other args":        {changed("0.4", "1.4"), `"args" differs`},
		"other id":          {changed(":7", ":9"), `"msg_id" differs`},
		"sender left out":   {changed(`"sender":"planner",`, ""), `lacks the "sender"`},
		"member added":      {event(signedMembers+`,"reason":"x"`, proof), `"reason" differs`},
		"repeated":          {event(signedMembers+`,"intent":"fly"`, proof), "distinct members"},
		"repeated in args":  {changed(`"speed"`, `"speed":9,"speed"`), "distinct members"},
		"case":              {event(signedMembers+`,"Intent":"fly"`, proof), "by case"},
		"Unicode case":      {event(signedMembers+`,"argſ":{}`, proof), "by case"},
		"case hides event":  {[]byte(`{"Event":"signed"}`), "by case"},
		"no proof":          {[]byte("{" + signedMembers + "}"), "has no proof"},
		"other event":       {changed("signed", "armed"), "has a proof"},
		"other kind":        {event(signedMembers, r.prove(reset, "aegis/rover")), `kind "reset"`},
		"intent as halt":    {changed("signed", "halt"), `kind "intent"`},
		"other robot's key": {event(signedMembers, newRobot(t).prove(intent, "aegis/rover")), "not signed by"},
		"other origin":      {event(signedMembers, r.prove(intent, "aegis/rover2")), "not of robot"},
		"origin's suffix":   {event(signedMembers, r.prove(intent, "aegis/rover/x")), "not of robot"},
		"other index":       {event(signedMembers, strings.Replace(proof, "index 1", "index 0", 1)), "not in the signed tree"},
		"padded index":      {event(signedMembers, strings.Replace(proof, "index 1", "index 01", 1)), "well-formed"},
		"null":              {[]byte("null"), "not a JSON object"},
	} {
		if _, err := r.Event(c.line); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestEachAlteredReceiptIsCaught(t *testing.T) {
	r, rng := newRobot(t), rand.New(rand.NewPCG(5, 6))
	lines := [][]byte{event(signedMembers, r.prove(intent, "aegis/rover")), event(haltMembers, r.prove(halt, "aegis/rover"))}
	for i := range 1000 {
		line := bytes.Clone(lines[i%2])
		at := rng.IntN([]int{len(line), min(len(line), 700), 10}[i%3]) // most of a receipt is its signature
		if i%3 == 2 {
			at = len(line) - 1 - at // where base64 has spare bits
		}
		line[at] ^= 1 << rng.IntN(7)
		record, err := r.Event(line)
		// A halt whose proof is renamed is an unproven halt, which claims nothing.
		if err == nil && (record != nil || i%2 == 0) {
			t.Fatalf("alteration %d, of byte %d, passed: %s", i, at, line)
		}
	}
}

func TestLargeArgumentsVerify(t *testing.T) {
	r, large := newRobot(t), intent
	large.Args = fmt.Appendf(nil, `{"text":%q}`, strings.Repeat("x", 64<<10))
	members := strings.Replace(signedMembers, string(intent.Args), string(large.Args), 1)
	_, err := r.Event(event(members, r.prove(large, "aegis/rover")))
	check(t, err)
}

func TestTheReferenceLibraryReadsAProof(t *testing.T) {
	r := newRobot(t)
	text := r.prove(halt, "aegis/rover")
	var p formatsproof.TLogProof
	check(t, p.Unmarshal([]byte(text)))
	if string(p.Marshal()) != text {
		t.Errorf("the reference writes\n%s\nfor\n%s", p.Marshal(), text)
	}
}

func TestKeyIDsFollowTheSignedNoteSpecification(t *testing.T) {
	r := newRobot(t)
	for hashed, record := range map[string]receipt.Record{
		"aegis/rover\n\xffml-dsa-87" + string(r.id.PublicKey): intent,
		string(r.id.TPMKey): halt,
	} {
		_, line, _ := strings.Cut(r.prove(record, "aegis/rover"), "\n\n— aegis/rover ")
		signature, err := base64.StdEncoding.DecodeString(line)
		check(t, err)
		if id := sha256.Sum256([]byte(hashed)); !bytes.HasPrefix(signature, id[:4]) {
			t.Errorf("the key that signs a %s has the ID %x, want %x", record.Kind, signature[:4], id[:4])
		}
	}
}

func TestIdentityFile(t *testing.T) {
	r, path := newRobot(t), filepath.Join(t.TempDir(), "identity.json")
	read := func(data []byte) error {
		check(t, os.WriteFile(path, data, 0o600))
		_, err := receipt.ReadIdentity(path)
		return err
	}
	check(t, read(r.id.Marshal()))
	check(t, read(append([]byte("\uFEFF"), bytes.ReplaceAll(r.id.Marshal(), []byte("\n"), []byte("\r\n"))...)))
	for want, change := range map[string]func(*receipt.Identity){
		"fingerprint": func(id *receipt.Identity) { id.TPMKey = newRobot(t).id.TPMKey },
		"public_key":  func(id *receipt.Identity) { id.PublicKey = nil },
		"tpm_key":     func(id *receipt.Identity) { id.TPMKey = []byte("x") },
		"spaces":      func(id *receipt.Identity) { id.Robot = "my robot" },
	} {
		id := r.id
		change(&id)
		if err := read(id.Marshal()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add("line\nbreak \x00 \xff", []byte("{\n\"a\": \"\xff\"}"))
	f.Add(`","timestamp":"`, []byte(`{"a":1,"a":2}`))
	f.Add("", []byte{})
	f.Add("", []byte(`{"\ud800":1,"\udc00":2}`))
	f.Add("", []byte("NaN"))
	f.Add("", []byte(strings.Repeat("[", 9999)+strings.Repeat("]", 9999)))
	f.Fuzz(func(t *testing.T, text string, value []byte) {
		r := receipt.Record{ID: text, Reason: text, Args: value, Samples: []receipt.Sample{{Check: text, Args: value}}}
		var leaf bytes.Buffer
		check(t, r.Encode(&leaf))
		if bytes.ContainsAny(leaf.Bytes(), "\n\x00") {
			t.Fatalf("a control character in %q", leaf.Bytes())
		}
		got, err := receipt.ParseRecord(leaf.Bytes())
		check(t, err)
		if want := string([]rune(text)); got.Reason != want {
			t.Errorf("got %q, want %q", got.Reason, want)
		}
	})
}

// Whatever verifies must say what was signed.
func FuzzEvent(f *testing.F) {
	r := newRobot(f)
	proof := r.prove(halt, "aegis/rover")
	f.Add(haltMembers, 0, 0, "")
	f.Add(signedMembers, 30, 4, "index 1\n")
	// The keys differ in each fuzzing process, so the input is an edit of the proof.
	f.Fuzz(func(t *testing.T, members string, at, cut int, insert string) {
		start := int(uint(at) % uint(len(proof)))
		line := event(members, proof[:start]+insert+proof[start+min(int(uint(cut)%64), len(proof)-start):])
		record, err := r.Event(line)
		if record == nil || err != nil {
			return
		}
		var said receipt.Record
		check(t, json.Unmarshal(line, &said, json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true)))
		if record.MsgID != halt.MsgID || said.Reason != halt.Reason || said.Cause != halt.Cause || said.Intent != "" {
			t.Errorf("accepted %s", line)
		}
	})
}
