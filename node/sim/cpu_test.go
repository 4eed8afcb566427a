package sim_test

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	pb "google.golang.org/protobuf/proto"

	"github.com/muster-log/muster/client/evidence"
	"github.com/muster-log/muster/client/evidence/snp"
	"github.com/muster-log/muster/client/evidence/tdx"
	"github.com/muster-log/muster/node/sim"
	"github.com/muster-log/muster/proto"
)

// cpuClaims is what the real verifiers read from simulated evidence.
type cpuClaims struct {
	launch               string
	id, data, hostConfig []byte
	debug, migratable    bool
}

func verifyCPU(ev *proto.CpuEvidence, o evidence.Options) (*cpuClaims, error) {
	if ev.Type == "snp" {
		v, err := snp.Verify(ev, o)
		if err != nil {
			return nil, err
		}
		return &cpuClaims{"snp:" + hex.EncodeToString(v.Measurement), v.Chip, v.ReportData, v.HostData, v.Debug(), v.Migratable()}, nil
	}
	v, err := tdx.Verify(ev, o)
	if err != nil {
		return nil, err
	}
	_, err = v.Collateral(ev, o)
	return &cpuClaims{"tdx:" + hex.EncodeToString(tdx.Launch(v.MRTD, v.RTMR)), v.PPID, v.ReportData, v.MRConfigID, v.Debug(), v.Migratable()}, err
}

// everyCPU returns one chip of each kind, and the roots of their makers.
func everyCPU(t testing.TB, seed, name string) (map[string]sim.CPU, []evidence.Pin) {
	t.Helper()
	amd, err := sim.NewAMD([]byte(seed))
	if err != nil {
		t.Fatal(err)
	}
	intel, err := sim.NewIntel([]byte(seed))
	if err != nil {
		t.Fatal(err)
	}
	milan, turin, v5 := amd.Chip(name), amd.Chip(name), intel.Chip(name)
	milan.Product, milan.Version = "Milan", 2
	turin.Product, turin.TCB.FMC = "Turin", 1
	v5.Version = 5
	return map[string]sim.CPU{"snp Milan": milan, "snp Genoa": amd.Chip(name), "snp Turin": turin, "tdx 4": intel.Chip(name), "tdx 5": v5},
		[]evidence.Pin{amd.Root(), intel.Root()}
}

func TestCPUEvidencePassesOnlyUnderItsOwnRoot(t *testing.T) {
	cpus, roots := everyCPU(t, "seed", "a")
	_, otherRoots := everyCPU(t, "other", "a")
	for kind, cpu := range cpus {
		for i, year := range []int{2021, 2099} {
			now := time.Date(year, 6, 1, 0, 0, 0, 0, time.UTC)
			guest := sim.Guest{Image: "v1", Debug: i == 0, Migratable: i == 1}
			guest.HostConfig = bytes.Repeat([]byte{7}, map[string]int{"snp": 32, "tdx": 48}[kind[:3]])
			data := [64]byte{1, 63: 2}
			ev, err := cpu.Attest(guest, data, now)
			if err != nil {
				t.Fatal(err)
			}
			got, err := verifyCPU(ev, evidence.Options{Time: now.AddDate(0, 0, 28), ExtraRoots: roots})
			if err != nil {
				t.Fatalf("%s: %v", kind, err)
			}
			if got.launch != cpu.Launch(guest).Digest || got.launch == cpu.Launch(sim.Guest{Image: "v2"}).Digest ||
				!bytes.Equal(got.id, cpu.ID()) || !bytes.Equal(got.data, data[:]) || !bytes.Equal(got.hostConfig, guest.HostConfig) ||
				got.debug != guest.Debug || got.migratable != guest.Migratable {
				t.Errorf("%s: verified %+v for %+v", kind, got, guest)
			}
			for _, extra := range [][]evidence.Pin{nil, otherRoots} {
				if _, err := verifyCPU(ev, evidence.Options{Time: now, ExtraRoots: extra}); err == nil || !strings.Contains(err.Error(), "Simulated") {
					t.Errorf("%s without its root: %v", kind, err)
				}
			}
		}
	}
}

func TestOneSeedGivesTheSameCPUs(t *testing.T) {
	first, _ := everyCPU(t, "seed", "a")
	again, _ := everyCPU(t, "seed", "a")
	other, _ := everyCPU(t, "seed", "b")
	now := time.Now()
	for kind := range first {
		a, err1 := first[kind].Attest(sim.Guest{}, [64]byte{}, now)
		b, err2 := again[kind].Attest(sim.Guest{}, [64]byte{}, now)
		if err1 != nil || err2 != nil || !pb.Equal(a, b) {
			t.Errorf("%s: evidence differs (%v, %v)", kind, err1, err2)
		}
		if bytes.Equal(first[kind].ID(), other[kind].ID()) {
			t.Errorf("%s: two names share an id", kind)
		}
	}
}

func TestGuestFieldOfTheWrongSizeIsRefused(t *testing.T) {
	cpus, _ := everyCPU(t, "seed", "a")
	for kind, cpu := range cpus {
		for _, guest := range []sim.Guest{{HostConfig: []byte{1}}, {Measurement: []byte{1}, MRTD: []byte{1}}} {
			if _, err := cpu.Attest(guest, [64]byte{}, time.Now()); err == nil || !strings.Contains(err.Error(), "has 1 bytes") {
				t.Errorf("%s: %v", kind, err)
			}
		}
	}
}
