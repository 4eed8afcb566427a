package tdx_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-log/muster/client/evidence"
	"github.com/muster-log/muster/client/evidence/internal/testca"
	"github.com/muster-log/muster/client/evidence/tdx"
	"github.com/muster-log/muster/node/sim"
	"github.com/muster-log/muster/proto"
)

var (
	now   = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	intel = testca.Must(sim.NewIntel([]byte("test")))
	trust = evidence.Options{Time: now, ExtraRoots: []evidence.Pin{intel.Root()}, Cache: new(evidence.Cache)}
)

func attest(version uint16) *proto.CpuEvidence {
	chip := intel.Chip("a")
	chip.Version = version
	return testca.Must(chip.Attest(sim.Guest{}, [64]byte{}, now))
}

func judge(ev *proto.CpuEvidence, o evidence.Options) (*tdx.Status, error) {
	v, err := tdx.Verify(ev, o)
	if err != nil {
		return nil, err
	}
	return v.Collateral(ev, o)
}

func floor(evaluation uint32, statuses ...string) *proto.Floor {
	return &proto.Floor{Tdx: &proto.TdxFloor{Statuses: statuses, MinEvaluation: evaluation}}
}

func wantAbsent(t *testing.T, err error, want string) {
	t.Helper()
	if testca.Want(t, err, want); !errors.Is(err, evidence.ErrNoCollateral) {
		t.Errorf("%v does not wrap ErrNoCollateral", err)
	}
}

// A forgery is a simulated version 4 quote and its collateral, in parts, under
// keys that the test holds.
type forgery struct {
	root, ca, pck, signer, attestation *testca.Signer

	header, body, qe []byte
	tcb, identity    string
	crls             [][]byte
	// after, if not nil, changes the evidence once it is signed.
	after func(*proto.CpuEvidence)
}

func forge() *forgery {
	ev := attest(4)
	chain := testca.Must(tdx.Parse(ev.Report)).Certificates
	member := func(document []byte, name string) string {
		var members map[string]json.RawMessage
		err := json.Unmarshal(document, &members)
		return string(testca.Must(members, err)[name])
	}
	f := &forgery{
		header: ev.Report[:48], body: ev.Report[48:632], qe: ev.Report[770:1154],
		tcb: member(ev.TcbInfo, "tcbInfo"), identity: member(ev.QeIdentity, "enclaveIdentity"),
	}
	f.root = testca.Reissue(chain[2], nil)
	f.ca, f.signer = testca.Reissue(chain[1], f.root), testca.Reissue(ev.Certificates[0], f.root)
	f.pck, f.attestation = testca.Reissue(chain[0], f.ca), testca.Reissue(chain[0], nil)
	binding := sha256.Sum256(f.key())
	copy(f.qe[320:], binding[:])
	f.crls = [][]byte{f.root.CRL(hours(40)), f.ca.CRL(hours(40))}
	return f
}

func hours(n time.Duration) time.Time { return now.Add(n * time.Hour) }

func (f *forgery) key() []byte { return testca.Must(f.attestation.Key.PublicKey.Bytes())[1:] }

func (f *forgery) judge() (*tdx.Status, error) {
	sized := func(parts ...[]byte) []byte {
		b := slices.Concat(parts...)
		return append(binary.LittleEndian.AppendUint32(nil, uint32(len(b))), b...)
	}
	sign := func(s *testca.Signer, parts ...[]byte) []byte {
		digest := sha256.Sum256(slices.Concat(parts...))
		return s.Sign(digest[:])[:64]
	}
	document := func(name, body string) []byte {
		return fmt.Appendf(nil, "{ %q: %s,\r\n\"signature\": \"%X\"}\n", name, body, sign(f.signer, []byte(body)))
	}
	var chain []byte
	for _, s := range []*testca.Signer{f.pck, f.ca, f.root} {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Raw})...)
	}
	ev := &proto.CpuEvidence{
		Report: slices.Concat(f.header, f.body, sized(sign(f.attestation, f.header, f.body), f.key(), []byte{6, 0},
			sized(f.qe, sign(f.pck, f.qe), []byte{0, 0, 5, 0}, sized(chain)))),
		Certificates: [][]byte{f.pck.Raw, f.ca.Raw, f.signer.Raw},
		Crls:         f.crls, TcbInfo: document("tcbInfo", f.tcb), QeIdentity: document("enclaveIdentity", f.identity),
	}
	if f.after != nil {
		f.after(ev)
	}
	return judge(ev, evidence.Options{Time: now, ExtraRoots: []evidence.Pin{evidence.PinOf(f.root.Certificate), intel.Root()}})
}

type fault func(*forgery)

func (change fault) judge() (*tdx.Status, error) {
	f := forge()
	change(f)
	return f.judge()
}

func after(change func(*proto.CpuEvidence)) fault { return func(f *forgery) { f.after = change } }

func inTCB(old, text string) fault {
	return func(f *forgery) { f.tcb = strings.ReplaceAll(f.tcb, old, text) }
}

func inIdentity(old, text string) fault {
	return func(f *forgery) { f.identity = strings.ReplaceAll(f.identity, old, text) }
}

// inPCK changes bytes of the SGX extension.
func inPCK(old, text string) fault {
	return func(f *forgery) {
		f.pck = testca.Reissue(f.pck.Raw, f.ca, func(c *x509.Certificate) {
			c.ExtraExtensions[0].Value = bytes.Replace(c.ExtraExtensions[0].Value, []byte(old), []byte(text), 1)
		})
	}
}

func lapsing(at time.Time) func(*x509.Certificate) {
	return func(c *x509.Certificate) { c.NotAfter = at }
}

type faults []struct {
	want  string
	fault fault
}

func TestForgedOrRevokedEvidenceIsNamed(t *testing.T) {
	for _, c := range (faults{
		{"", func(*forgery) {}},
		{"version 3,", func(f *forgery) { f.header[0] = 3 }},
		{"key type is 3", func(f *forgery) { f.header[2] = 3 }},
		{"TEE type is 0", func(f *forgery) { f.header[4] = 0 }},
		{"", func(f *forgery) { f.header = append(append([]byte{5}, f.header[1:]...), 2, 0, 0x48, 2, 0, 0) }},
		{"body type 1", func(f *forgery) { f.header = append(append([]byte{5}, f.header[1:]...), 1, 0, 0x48, 2, 0, 0) }},
		{"body size is 584", func(f *forgery) { f.header = append(append([]byte{5}, f.header[1:]...), 3, 0, 0x48, 2, 0, 0) }},
		{"over the limit", after(func(ev *proto.CpuEvidence) { ev.Report = append(ev.Report, make([]byte, tdx.MaxQuoteSize)...) })},
		{"no certificate", after(func(ev *proto.CpuEvidence) { ev.Report = bytes.ReplaceAll(ev.Report, []byte("BEGIN"), []byte("begin")) })},
		{"certificate 0", after(func(ev *proto.CpuEvidence) { ev.Report = bytes.Replace(ev.Report, []byte("\nMII"), []byte("\nAII"), 1) })},
		{"attestation key: ", after(func(ev *proto.CpuEvidence) { ev.Report[700] ^= 1 })},
		{"under its attestation key", after(func(ev *proto.CpuEvidence) { ev.Report[200] ^= 1 })},
		{"does not name the attestation key", func(f *forgery) { f.qe[320] ^= 1 }},
		{"does not name the attestation key", func(f *forgery) { f.qe[383] = 1 }},
		{"not signed by the PCK", after(func(ev *proto.CpuEvidence) { ev.Report[770] ^= 1 })},
		{"not signed by the PCK", func(f *forgery) {
			f.pck = testca.Reissue(f.pck.Raw, f.ca, func(c *x509.Certificate) { c.PublicKey = &ecdsa.PublicKey{Curve: elliptic.P384()} })
		}},
		{"not signed by", func(f *forgery) { f.ca = testca.Reissue(f.ca.Raw, f.root) }},
		{"chain has 2", func(f *forgery) { f.pck = testca.Reissue(f.pck.Raw, f.root) }},
		{"lacks a PPID", inPCK("\x0d\x01\x01\x04", "\x0d\x01\x09\x04")},
		{"lacks a PPID", inPCK("\x0d\x01\x03\x04", "\x0d\x01\x09\x04")},
		{"lacks a PPID", inPCK("\x0d\x01\x04\x04", "\x0d\x01\x09\x04")},
		{"TCB component 17", inPCK("\x02\x11\x02\x01", "\x02\x20\x02\x01")},
		{"TCB component 17", inPCK("\x02\x11\x02\x01\x05", "\x02\x11\x02\x01\xff")},

		{"collateral: certificate 0", after(func(ev *proto.CpuEvidence) { ev.Certificates[0] = nil })},
		{"collateral: CRL 0", func(f *forgery) { f.crls[0] = nil }},
		{"TCB info: 262145 bytes", after(func(ev *proto.CpuEvidence) { ev.TcbInfo = make([]byte, tdx.MaxDocumentSize+1) })},
		{"unexpected end", after(func(ev *proto.CpuEvidence) { ev.TcbInfo = ev.TcbInfo[:9] })},
		{"want the members", after(func(ev *proto.CpuEvidence) { ev.TcbInfo = ev.QeIdentity })},
		{"want the members", after(func(ev *proto.CpuEvidence) { ev.TcbInfo = []byte(`{"tcbInfo":{},"signature":"x"}`) })},
		{"TCB info: its signature", after(func(ev *proto.CpuEvidence) { ev.TcbInfo = []byte(`{"tcbInfo":{},"signature":"00"}`) })},
		{"QE identity: its signature", after(func(ev *proto.CpuEvidence) {
			ev.TcbInfo, ev.QeIdentity = nil, bytes.Replace(ev.QeIdentity, []byte(":18"), []byte(":19"), 1)
		})},
		{"invalid byte", inTCB(`"pceId":"0000"`, `"pceId":"zz"`)},
		{"its issuer", func(f *forgery) { f.signer = testca.Reissue(f.signer.Raw, f.ca) }},
		{"not signed by", after(func(ev *proto.CpuEvidence) { // another trusted root's collateral
			other := attest(4)
			ev.Certificates, ev.TcbInfo = other.Certificates, other.TcbInfo
		})},
		{"root CRL: CRL is not signed", func(f *forgery) { f.crls[0] = testca.Reissue(f.root.Raw, nil).CRL(hours(1)) }},
		{"PCK CRL: CRL is not signed", func(f *forgery) { f.crls[1] = testca.Reissue(f.ca.Raw, f.root).CRL(hours(1)) }},
		{`CA" with serial`, func(f *forgery) { f.crls[0] = f.root.CRL(hours(1), f.ca) }},
		{`Signing" with serial`, func(f *forgery) { f.crls[0] = f.root.CRL(hours(1), f.signer) }},
		{`Certificate" with serial`, func(f *forgery) { f.crls = [][]byte{f.ca.CRL(hours(-1), f.pck)} }},
		{"module is signed by", func(f *forgery) { f.body[64] = 1 }},
		{"module is signed by", func(f *forgery) { f.body[1], f.body[64] = 0, 1 }},
		{"module has attributes", func(f *forgery) { f.body[112] = 1 }},
		{"module has attributes", inTCB(`"FFFFFFFFFFFFFFFF"`, `"FF"`)},
		{"enclave is signed by", func(f *forgery) { f.qe[128] ^= 1 }},
		{"enclave has attributes", func(f *forgery) { f.qe[48] |= 2 }}, // a debug enclave
		{"MISCSELECT", func(f *forgery) { f.qe[16] = 1 }},
		{"is product 1", func(f *forgery) { f.qe[256] = 1 }},
	}) {
		_, err := c.fault.judge()
		if testca.Want(t, err, c.want); errors.Is(err, evidence.ErrNoCollateral) {
			t.Errorf("%v passes for absent collateral", err)
		}
	}
}

func TestAbsentCollateralIsNotBadEvidence(t *testing.T) {
	for _, c := range (faults{
		{"TCB info: no current collateral: it is missing", after(func(ev *proto.CpuEvidence) { ev.TcbInfo, ev.Crls = nil, nil })},
		{"QE identity: no current collateral: it is missing", after(func(ev *proto.CpuEvidence) { ev.QeIdentity = nil })},
		{"signer's certificate is missing", func(f *forgery) { f.signer = f.pck }},
		{"signer's certificate is missing", func(f *forgery) { f.signer = f.ca }},
		{"valid from", func(f *forgery) { f.signer = testca.Reissue(f.signer.Raw, f.root, lapsing(hours(-1))) }},
		{"root CRL: no current collateral: none", func(f *forgery) { f.crls = f.crls[1:] }},
		{"PCK CRL: no current collateral: none", func(f *forgery) { f.crls = f.crls[:1] }},
		{"root CRL: no current collateral: valid", func(f *forgery) { f.crls[0] = f.root.CRL(hours(-1)) }},
		{"PCK CRL: no current collateral: valid", func(f *forgery) { f.crls[1] = f.ca.CRL(hours(49)) }},
		{"valid from", inTCB(`"nextUpdate":"2026`, `"nextUpdate":"2025`)},
		{"valid from", inIdentity(`"issueDate":"2026`, `"issueDate":"2027`)},
		{`it is "SGX"`, inTCB(`"TDX"`, `"SGX"`)},
		{"version 4", inTCB(`"version":3`, `"version":4`)},
		{`it is "QE"`, inIdentity(`"TD_QE"`, `"QE"`)},
		{"FMSPC 52", inTCB(`"fmspc":"51`, `"fmspc":"52`)},
		{"PCE 0001", inTCB(`"pceId":"0000"`, `"pceId":"0001"`)},
		{"type 1", inTCB(`"tcbType":0`, `"tcbType":1`)},
	}) {
		_, err := c.fault.judge()
		wantAbsent(t, err, c.want)
	}
}

func TestFirmwareGetsTheFirstLevelThatItReaches(t *testing.T) {
	for _, c := range (faults{
		{"UpToDate UpToDate UpToDate", func(*forgery) {}},
		{"none UpToDate UpToDate", inPCK("\x02\x10\x02\x01\x05", "\x02\x10\x02\x01\x04")},
		{"none UpToDate UpToDate", inPCK("\x02\x11\x02\x01\x05", "\x02\x11\x02\x01\x04")},
		{"none UpToDate UpToDate", func(f *forgery) { f.body[2]-- }},
		{"none UpToDate UpToDate", inTCB(`"sgxtcbcomponents"`, `"other"`)},
		{"UpToDate none UpToDate", func(f *forgery) { f.body[0]-- }},
		{"UpToDate none UpToDate", func(f *forgery) { f.body[1] = 2 }},
		{"UpToDate UpToDate UpToDate", func(f *forgery) { f.body[1] = 10; inTCB("TDX_01", "TDX_0a")(f) }},
		{"UpToDate  UpToDate", func(f *forgery) { f.body[1] = 0 }},
		{"none  UpToDate", func(f *forgery) { f.body[0], f.body[1] = 4, 0 }},
		{"UpToDate UpToDate none", func(f *forgery) { f.qe[258]-- }},
		{"none none UpToDate", inTCB(`"tcbStatus"`, `"other"`)},
		{"UpToDate UpToDate First", func(f *forgery) { f.qe[258]++; f.identity = strings.Replace(f.identity, "UpToDate", "First", 1) }},
	}) {
		s := testca.Must(c.fault.judge())
		if got := strings.ReplaceAll(s.Platform+" "+s.Module+" "+s.QE, tdx.NoLevel, "none"); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	s := testca.Must(fault(func(f *forgery) {
		inTCB(`"tcbDate"`, `"advisoryIDs":["B","A"],"tcbDate"`)(f)
		inIdentity(":18", ":17")(f)
	}).judge())
	if !slices.Equal(s.Advisories, []string{"A", "B"}) || s.TCBEvaluation != 18 || s.QEEvaluation != 17 {
		t.Errorf("got %+v", s)
	}
}

func TestStatusLapsesWithItsFirstPart(t *testing.T) {
	for i, f := range []fault{
		func(f *forgery) { f.crls[0] = f.root.CRL(hours(1)) },
		func(f *forgery) { f.crls[1] = f.ca.CRL(hours(1)) },
		func(f *forgery) { f.signer = testca.Reissue(f.signer.Raw, f.root, lapsing(hours(1))) },
		func(f *forgery) { f.pck = testca.Reissue(f.pck.Raw, f.ca, lapsing(hours(1))) },
		inTCB("2026-12-31T00", "2026-12-01T01"),
		inIdentity("2026-12-31T00", "2026-12-01T01"),
	} {
		if s := testca.Must(f.judge()); !s.Expires.Equal(hours(1)) {
			t.Errorf("part %d: expires %v", i, s.Expires)
		}
	}
}

func TestFloor(t *testing.T) {
	for _, c := range []struct {
		want  string
		floor *proto.Floor
		edit  func(*sim.IntelChip)
	}{
		{"", floor(18, "UpToDate"), func(*sim.IntelChip) {}},
		{"no line for TDX", nil, func(*sim.IntelChip) {}},
		{"number 17, below the floor of 18", floor(18, "UpToDate"), func(c *sim.IntelChip) { c.Evaluation = 17 }},
		{"platform is OutOfDate", floor(0, "UpToDate"), func(c *sim.IntelChip) { c.PlatformStatus = "OutOfDate" }},
		{"module is OutOfDate", floor(0, "UpToDate"), func(c *sim.IntelChip) { c.ModuleStatus = "OutOfDate" }},
		{"enclave is OutOfDate", floor(0, "UpToDate"), func(c *sim.IntelChip) { c.QEStatus = "OutOfDate" }},
		{"", floor(0, tdx.Statuses()...), func(c *sim.IntelChip) { c.QEStatus = "OutOfDate" }},
		{"platform is Revoked", floor(0, "UpToDate", "Revoked"), func(c *sim.IntelChip) { c.PlatformStatus = "Revoked" }},
		{"module matches none", floor(0, "UpToDate", tdx.NoLevel), func(c *sim.IntelChip) { c.ModuleStatus = tdx.NoLevel }},
		{"is revoked", floor(0, "UpToDate"), func(c *sim.IntelChip) { c.Revoked = true }},
		{"is missing", floor(0, "UpToDate"), func(c *sim.IntelChip) { c.NoCollateral = true }},
	} {
		chip := intel.Chip("a")
		c.edit(chip)
		s, err := judge(testca.Must(chip.Attest(sim.Guest{}, [64]byte{}, now)), trust)
		if err == nil {
			err = s.Meets(c.floor)
		}
		testca.Want(t, err, c.want)
	}
	for _, n := range [][2]uint32{{17, 18}, {18, 17}} {
		s := &tdx.Status{Platform: "UpToDate", QE: "UpToDate", TCBEvaluation: n[0], QEEvaluation: n[1]}
		testca.Want(t, s.Meets(floor(18, "UpToDate")), "number 17")
	}
}

func TestBitsThatLetTheHostIn(t *testing.T) {
	const body = 54
	for _, c := range []struct {
		offset            int
		bit               byte
		debug, migratable bool
	}{{120, 0x80, true, false}, {121, 1, false, false}, {123, 0x20, false, true}, {647, 1, false, true}} {
		quote := attest(5).Report
		quote[body+c.offset] |= c.bit
		if q := testca.Must(tdx.Parse(quote)); q.Debug() != c.debug || q.Migratable() != c.migratable {
			t.Errorf("byte %d: debug %v, migratable %v", c.offset, q.Debug(), q.Migratable())
		}
	}
}

func TestNoByteBeforeTheChainCanChangeAndNoneCanBeCut(t *testing.T) {
	ev := attest(5)
	for i := range bytes.Index(ev.Report, []byte("-----BEGIN")) {
		ev.Report[i] ^= 0x10
		if _, err := tdx.Verify(ev, trust); err == nil {
			t.Errorf("byte %d is not checked", i)
		}
		ev.Report[i] ^= 0x10
	}
	for n := range len(ev.Report) {
		_, err := tdx.Parse(ev.Report[:n])
		testca.Want(t, err, "cut short")
	}
}

func TestLaunchHashesTheRegistersInOrder(t *testing.T) {
	all := []byte(strings.Repeat("a", 48) + strings.Repeat("b", 48) + strings.Repeat("c", 48) + strings.Repeat("d", 48) + strings.Repeat("e", 48))
	r := slices.Collect(slices.Chunk(all, 48))
	if got, want := tdx.Launch(r[0], [4][]byte(r[1:])), sha512.Sum384(all); !bytes.Equal(got, want[:]) {
		t.Errorf("got %x", got)
	}
}

func FuzzQuote(f *testing.F) {
	good := attest(4)
	want := testca.Must(tdx.Parse(good.Report))
	f.Add(good.Report, good.TcbInfo, want.Certificates[0])
	f.Add(attest(5).Report, good.QeIdentity, good.Certificates[0])
	f.Fuzz(func(t *testing.T, quote, document, cert []byte) {
		if c, err := x509.ParseCertificate(cert); err == nil {
			_, _ = tdx.ParsePlatform(c)
		}
		ev := &proto.CpuEvidence{Report: quote, TcbInfo: document, QeIdentity: good.QeIdentity, Crls: good.Crls, Certificates: good.Certificates}
		if s, err := judge(ev, trust); err == nil && (s.TCBEvaluation != 18 || !bytes.Equal(testca.Must(tdx.Parse(quote)).MRTD, want.MRTD)) {
			t.Error("changed evidence was accepted")
		}
	})
}
