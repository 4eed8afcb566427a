package sim_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-log/muster/builds/rim"
	"github.com/muster-log/muster/client/evidence"
	"github.com/muster-log/muster/client/evidence/nvidia"
	"github.com/muster-log/muster/node/sim"
	"github.com/muster-log/muster/proto"
)

func nvMust[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestDevicesMatchTheirRIMsUntilTamperedOrRevoked(t *testing.T) {
	// Two vendors with one seed stand for two processes.
	n, twin := nvMust(sim.NewNVIDIA([]byte("seed"))), nvMust(sim.NewNVIDIA([]byte("seed")))
	now, nonce := time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC), [32]byte{1}
	o := evidence.Options{Time: now, ExtraRoots: []evidence.Pin{twin.DeviceRoot(), twin.RIMRoot()}}
	refused := func(err error, want string) {
		t.Helper()
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	blackwell := n.GPU("b")
	blackwell.Firmware, blackwell.VersionedOpaque, blackwell.OCSP = sim.BlackwellFirmware(), true, true
	for _, device := range []*sim.NVIDIADevice{n.GPU("a"), blackwell, n.Switch("a")} {
		var rims []*proto.Rim
		for _, file := range nvMust(twin.RIMs(device.Firmware)) {
			rims = append(rims, nvMust(rim.Verify(file, o)))
			_, err := rim.Verify(file, evidence.Options{Time: now})
			refused(err, "not pinned")
		}
		ev := nvMust(device.Attest(nonce, now))
		d := nvMust(nvidia.Verify(ev, o))
		if err := d.Match(rims...); err != nil || !bytes.Equal(d.ID, device.ID()) || !bytes.Equal(d.Nonce, nonce[:]) || d.OCSP != device.OCSP {
			t.Errorf("%v: error %v, id %x, nonce %x, OCSP %v", device.Firmware, err, d.ID, d.Nonce, d.OCSP)
		}
		_, err := nvidia.Verify(ev, evidence.Options{Time: now})
		refused(err, "not pinned")
		device.Tampered = true
		refused(nvMust(nvidia.Verify(nvMust(device.Attest(nonce, now)), o)).Match(rims...), "index 9 matches none")
		device.Revoked = true
		_, err = nvidia.Verify(nvMust(device.Attest(nonce, now)), o)
		refused(err, "revoked at 2031")
		device.Firmware.VBIOS = "<"
		_, err = device.Attest(nonce, now)
		refused(err, "versions like")
	}
	if id := n.GPU("a").ID(); !bytes.Equal(id, twin.GPU("a").ID()) || bytes.Equal(id, n.GPU("b").ID()) || bytes.Equal(id, n.Switch("a").ID()) {
		t.Error("ids do not follow seeds and names")
	}
}
