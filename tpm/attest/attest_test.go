package attest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"aegis/tpm"
	"aegis/tpm/tpmtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error %v, want one that says %q", err, part)
	}
}

func newRobot(t *testing.T) (*tpmtest.Server, Robot) {
	server := tpmtest.Start(t)
	keys, err := tpm.Provision(t.Context(), tpm.Options{Address: server.Address, Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { keys.Close() })
	return server, Robot{Keys: keys}
}

// exchange runs the protocol up to the check, trusting the TPM by its fingerprint.
func exchange(t *testing.T, r Robot) (Pending, Answer, Expected) {
	t.Helper()
	description, err := r.Describe(t.Context())
	must(t, err)
	challenge, pending, err := NewChallenge(description)
	must(t, err)
	answer, err := r.Answer(t.Context(), challenge)
	must(t, err)
	fingerprint, err := description.Fingerprint()
	must(t, err)
	return pending, answer, Expected{ReceiptKey: r.Keys.ReceiptKey(), TPMKey: r.Keys.TPMKey(), Fingerprint: fingerprint}
}

// endorse does a maker's work: it stores a padded certificate of the endorsement key, and returns the maker's root.
func endorse(t *testing.T, server *tpmtest.Server, template tpm2.TPMTPublic, index tpm2.TPMHandle) *x509.CertPool {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "maker"}, NotAfter: time.Now().AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, root, root, public, private)
	must(t, err)
	root, err = x509.ParseCertificate(der)
	must(t, err)
	model, err := asn1.Marshal([]asn1.RawValue{{Class: asn1.ClassContextSpecific, Tag: 4, IsCompound: true, Bytes: root.RawSubject}})
	must(t, err)

	server.Use(func(chip transport.TPM) error {
		key, err := derive(chip, template)
		must(t, err)
		spki, err := spkiOf(key.public)
		must(t, err)
		subject, err := x509.ParsePKIXPublicKey(spki)
		must(t, err)
		leaf := &x509.Certificate{NotAfter: root.NotAfter, ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 17}, Critical: true, Value: model}}}
		der, err := x509.CreateCertificate(rand.Reader, leaf, root, subject, private)
		must(t, err)
		stored := slices.Concat(der, make([]byte, 1000-len(der)))
		_, err = tpm2.NVDefineSpace{AuthHandle: tpm2.TPMRHOwner, PublicInfo: tpm2.New2B(tpm2.TPMSNVPublic{
			NVIndex: index, NameAlg: tpm2.TPMAlgSHA256, DataSize: uint16(len(stored)),
			Attributes: tpm2.TPMANV{OwnerWrite: true, AuthRead: true, NoDA: true},
		})}.Execute(chip)
		must(t, err)
		_, err = tpm2.NVWrite{
			AuthHandle: tpm2.TPMRHOwner, NVIndex: tpm2.NamedHandle{Handle: index, Name: tpm2.HandleName(index)},
			Data: tpm2.TPM2BMaxNVBuffer{Buffer: stored},
		}.Execute(chip)
		return err
	})
	makers := x509.NewCertPool()
	makers.AddCert(root)
	return makers
}

func TestAnswerShowsTheBoot(t *testing.T) {
	server, robot := newRobot(t)
	server.Measure(7, "kernel 1")
	pending, answer, want := exchange(t, robot)
	want.PCRs = answer.PCRs[7:8]
	must(t, pending.Check(answer, want))

	server.Restart()
	server.Measure(7, "kernel 2")
	pending, answer, _ = exchange(t, robot)
	wantError(t, pending.Check(answer, want), "booted something else")
}

func TestMakersCertificateVouches(t *testing.T) {
	for index, template := range map[tpm2.TPMHandle]tpm2.TPMTPublic{eccCertificateIndex: tpm2.ECCEKTemplate, rsaCertificateIndex: tpm2.RSAEKTemplate} {
		server, robot := newRobot(t)
		makers := endorse(t, server, template, index)
		pending, answer, want := exchange(t, robot)
		want.Fingerprint, want.Makers = "", makers
		must(t, pending.Check(answer, want))

		want.Makers = x509.NewCertPool()
		wantError(t, pending.Check(answer, want), "unknown authority")

		_, other := newRobot(t)
		borrowed, answer, want := exchange(t, other)
		want.Makers = makers
		wantError(t, borrowed.Check(answer, want), "no endorsement certificate")
		borrowed.TPM.Certificate = pending.TPM.Certificate
		wantError(t, borrowed.Check(answer, want), "for another key")
	}
}

func TestSlowKeyIsNotDerivedUnderARunningGate(t *testing.T) {
	server, robot := newRobot(t)
	endorse(t, server, tpm2.RSAEKTemplate, rsaCertificateIndex)
	robot.GateRunning = true
	_, err := robot.Describe(t.Context())
	wantError(t, err, "stop aegisd first")

	server.Use(func(chip transport.TPM) error {
		key, err := derive(chip, tpm2.RSAEKTemplate)
		must(t, err)
		_, err = tpm2.EvictControl{Auth: tpm2.TPMRHOwner, ObjectHandle: key.NamedHandle, PersistentHandle: storedRSAKey}.Execute(chip)
		return err
	})
	pending, answer, want := exchange(t, robot)
	must(t, pending.Check(answer, want))
}

func TestWrongAnswersAreRefused(t *testing.T) {
	_, robot := newRobot(t)
	_, stranger := newRobot(t)
	pending, answer, want := exchange(t, robot)
	_, later, _ := exchange(t, robot)
	_, _, strangers := exchange(t, stranger)

	for _, c := range []struct {
		want  string
		spoil func(*Answer, *Expected)
	}{
		{"another challenge", func(a *Answer, _ *Expected) { *a = later }},
		{"quote does not hold", func(a *Answer, _ *Expected) { a.Quote = later.Quote }},
		{"quote does not hold", func(a *Answer, _ *Expected) { a.PCRs[0].Value = bytes.Repeat([]byte{1}, 32) }},
		{"has 7 PCRs", func(a *Answer, _ *Expected) { a.PCRs = a.PCRs[:7] }},
		{"has 25 PCRs", func(a *Answer, _ *Expected) { a.PCRs = append(a.PCRs, a.PCRs[0]) }},
		{"entry 0", func(a *Answer, _ *Expected) { a.PCRs[0].Value, a.PCRs[1].Value = make([]byte, 31), make([]byte, 33) }},
		{"resident", func(a *Answer, _ *Expected) { a.Certification.Signature = later.Certification.Signature }},
		{"resident", func(a *Answer, _ *Expected) { a.Certification = a.Quote }},
		{"another TPM key", func(_ *Answer, e *Expected) { e.TPMKey = strangers.TPMKey }},
		{"another receipt key", func(_ *Answer, e *Expected) { e.ReceiptKey = strangers.ReceiptKey }},
		{"another TPM,", func(_ *Answer, e *Expected) { e.Fingerprint = strangers.Fingerprint }},
		{"nothing vouches", func(_ *Answer, e *Expected) { e.Fingerprint = "" }},
	} {
		a, e := answer, want
		a.PCRs = slices.Clone(a.PCRs)
		c.spoil(&a, &e)
		wantError(t, pending.Check(a, e), c.want)
	}

	challenge, _, err := NewChallenge(pending.TPM)
	must(t, err)
	_, err = stranger.Answer(t.Context(), challenge)
	wantError(t, err, "cannot open the challenge")

	pending.TPM.AttestationKey = answer.TPMKey
	_, _, err = NewChallenge(pending.TPM)
	wantError(t, err, "statements that no TPM made")
}

func TestAQuoteOfOnlySomePCRsIsRefused(t *testing.T) {
	_, robot := newRobot(t)
	pending, answer, want := exchange(t, robot)
	must(t, robot.Keys.Use(t.Context(), func(chip transport.TPM, _ tpm2.NamedHandle) error {
		attestation, err := derive(chip, attestationKeyTemplate)
		must(t, err)
		fresh := tpm2.TPM2BData{Buffer: nonce(pending.Secret, want.ReceiptKey)}
		quoted, err := tpm2.Quote{SignHandle: attestation.NamedHandle, QualifyingData: fresh, PCRSelect: tpm.SelectPCRs(0)}.Execute(chip)
		must(t, err)
		answer.Quote, answer.PCRs = Statement{quoted.Quoted.Bytes(), tpm2.Marshal(quoted.Signature)}, answer.PCRs[:1]
		return nil
	}))
	wantError(t, pending.Check(answer, want), "has 1 PCRs")
}

func TestEveryChangedBitIsCaughtWithoutACrash(t *testing.T) {
	_, robot := newRobot(t)
	pending, answer, want := exchange(t, robot)
	flipEach := func(part []byte, try func(at int)) {
		for at := range part {
			part[at] ^= 1 << (at % 8)
			try(at)
			part[at] ^= 1 << (at % 8)
		}
	}
	for name, part := range map[string][]byte{
		"key": answer.TPMKey, "certification": answer.Certification.Attest, "quote": answer.Quote.Attest,
	} {
		flipEach(part, func(at int) {
			if pending.Check(answer, want) == nil {
				t.Errorf("a change to byte %d of the %s passed", at, name)
			}
		})
	}
	for _, part := range [][]byte{pending.TPM.EndorsementKey, pending.TPM.AttestationKey} {
		flipEach(part, func(at int) {
			if _, changed, err := NewChallenge(pending.TPM); err == nil && changed.Check(answer, want) == nil {
				t.Errorf("a change to byte %d of the description passed", at)
			}
		})
	}
}
